package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/layouttar"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// sourceConcurrency is kind to the public registries that a build reads from.
const sourceConcurrency = 8

// Open reads a bundle file in place. It checks the file's structure and metadata.
// Layers and signatures are checked by Verify and Load.
func Open(ctx context.Context, path string) (*Bundle, error) {
	// This comes first because opening a named pipe would block.
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file; a bundle is read in place, so it cannot be a folder or a pipe", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &Bundle{name: path, blobs: map[digest.Digest]storedBlob{}, inFile: true, close: file.Close}
	if err := b.read(ctx, file, info.Size()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bundle) read(ctx context.Context, file io.ReaderAt, size int64) error {
	archive, err := layouttar.Read(file, size, formatVersion)
	if err != nil {
		return fmt.Errorf("%s: %w", b.name, err)
	}
	b.index = archive.Index
	for d, section := range archive.Blobs {
		b.blobs[d] = storedBlob{section.Size(), oci.Opened(ocispec.Descriptor{Digest: d, Size: section.Size()}, func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(section, 0, section.Size())), nil
		})}
	}
	if err := b.readIndex(ctx); err != nil {
		return b.damaged(err)
	}
	if unused := len(b.blobs) - len(b.ordered()); unused > 0 {
		return b.damaged(fmt.Errorf("it holds %d blobs that nothing names", unused))
	}
	return nil
}

func (b *Bundle) damaged(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	return fmt.Errorf("%s: %w", b.name, layouttar.Damaged(cause))
}

// checked is content whose failure to match its digest is blamed on the bundle's file.
func (b *Bundle) checked(blob ocispec.Descriptor) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		err := b.content(blob)(ctx, read)
		if b.inFile && errors.Is(err, oci.ErrCorrupt) {
			return b.damaged(err)
		}
		return err
	}
}

// WriteFile saves the bundle. The file appears only once it is complete, and replaces
// nothing but another bundle. onProgress may be nil.
func (b *Bundle) WriteFile(ctx context.Context, path string, onProgress func(Progress)) error {
	if !replaceable(path) {
		return fmt.Errorf("%s exists and is not a bundle, so it is left alone; choose another name", path)
	}
	blobs := b.ordered()
	return atomicfile.Write(path, 0o644, func(file *os.File) error {
		offsets, err := layouttar.Prepare(file, formatVersion, b.index, blobs)
		if err != nil {
			return err
		}
		meter := startMeter(onProgress, "Writing "+path, totalSize(blobs))
		return each(ctx, sourceConcurrency, blobs, func(ctx context.Context, blob ocispec.Descriptor) error {
			return meter.watch(b.checked(blob))(ctx, func(r io.Reader) error {
				_, err := io.Copy(io.NewOffsetWriter(file, offsets[blob.Digest]), r)
				return err
			})
		})
	})
}

func replaceable(path string) bool {
	// Why a path cannot be looked at comes out when it is written to.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err != nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return layouttar.Replaceable(file)
}
