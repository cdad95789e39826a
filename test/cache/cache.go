// Package cache keeps what tests fetch or build under the user's cache folder,
// so that test processes that run at once, and later ones, do the work only once.
package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Path returns the place of the entry with the given name, whether or not it exists.
func Path(name string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w", err)
	}
	return filepath.Join(dir, "shturval-updater", name), nil
}

// Locked runs work while no other process or goroutine does so for path.
func Locked(ctx context.Context, path string, work func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return errors.Join(work(), lock.Unlock())
}

// Fill makes the folder dir unless it exists. It appears only once fill, which is given
// an empty folder to write to, has succeeded.
func Fill(ctx context.Context, dir string, fill func(partial string) error) error {
	return Locked(ctx, dir, func() error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		partial := dir + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		if err := os.Mkdir(partial, 0o750); err != nil {
			return err
		}
		if err := fill(partial); err != nil {
			return errors.Join(err, os.RemoveAll(partial))
		}
		return os.Rename(partial, dir)
	})
}
