package samples

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// fingerprint hashes the names and contents of files and folders.
func fingerprint(roots ...string) (string, error) {
	hash := sha256.New()
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			size, err := io.Copy(hash, file)
			_, _ = fmt.Fprintf(hash, "\x00%s\x00%d\x00", strings.TrimPrefix(path, root), size)
			return errors.Join(err, file.Close())
		})
		if err != nil {
			return "", fmt.Errorf("hash the samples' inputs: %w", err)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8]), nil
}
