package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
)

// storageRoot is where distribution keeps everything, below the folder.
const storageRoot = "docker/registry/v2"

// CollectGarbage removes unfinished uploads and the blobs that no manifest names, and returns the bytes
// freed. Call it before serving: the blobs of a load that is under way have no manifest yet.
func (r *Registry) CollectGarbage(ctx context.Context) (int64, error) {
	if r.readOnly {
		return 0, errors.New("a read-only registry collects no garbage")
	}
	root := filepath.Join(r.dir, storageRoot)
	if _, err := os.Stat(filepath.Join(root, "repositories")); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	before, err := sizeOf(root)
	if err != nil {
		return 0, err
	}
	if err := sweep(ctx, r.dir); err != nil {
		return 0, fmt.Errorf("collect garbage in %s: %w", r.dir, err)
	}
	after, err := sizeOf(root)
	return before - after, err
}

func sweep(ctx context.Context, dir string) error {
	driver, err := filesystem.FromParameters(map[string]any{"rootdirectory": dir})
	if err != nil {
		return err
	}
	if _, errs := storage.PurgeUploads(ctx, driver, time.Now(), true); len(errs) > 0 {
		return errors.Join(errs...)
	}
	if _, err := os.Stat(filepath.Join(dir, storageRoot, "blobs")); errors.Is(err, fs.ErrNotExist) {
		return nil // No upload has ever finished, which distribution takes for a failure.
	}
	namespace, err := storage.NewRegistry(ctx, driver)
	if err != nil {
		return err
	}
	// Untagged manifests stay: someone may pull one by its digest.
	return storage.MarkAndSweep(ctx, driver, namespace, storage.GCOpts{Quiet: true})
}

func sizeOf(dir string) (size int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
