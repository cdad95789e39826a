// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write lets fill write a temporary file beside path, and renames that to path once it is on disk.
// After a failure, whatever was at path is still there.
func Write(path string, mode fs.FileMode, fill func(*os.File) error) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), partialName(path))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer func() {
		if err != nil {
			_ = file.Close()
			_ = os.Remove(file.Name())
		}
	}()
	if err := fill(file); err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// WriteBytes is Write for content in memory.
func WriteBytes(path string, mode fs.FileMode, data []byte) error {
	return Write(path, mode, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// Clear removes what a Write to path has left that was killed. No other may be running.
func Clear(path string) error {
	left, err := fs.Glob(os.DirFS(filepath.Dir(path)), partialName(path))
	for _, name := range left {
		err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), name)))
	}
	return err
}

func partialName(path string) string { return "." + filepath.Base(path) + ".*.partial" }
