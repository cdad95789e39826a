package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// claims keeps each lock's file open, and so locked, until the process ends.
var claims = map[string]*flock.Flock{}

// Claim returns the folder for one generation of something that goes stale, such as a build from a
// given source. It stays for as long as this process runs. Other generations that no process has
// claimed are removed.
func Claim(ctx context.Context, kind, generation string) (string, error) {
	parent, err := Path(kind)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, generation)
	return dir, Locked(ctx, filepath.Join(filepath.Dir(parent), "claims"), func() error {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
		if claims[dir] == nil {
			claims[dir] = claimOn(dir)
		}
		if err := claims[dir].RLock(); err != nil {
			return err
		}
		return removeUnclaimed(parent)
	})
}

func claimOn(dir string) *flock.Flock {
	return flock.New(filepath.Join(dir, "claim"))
}

func removeUnclaimed(parent string) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		claim := claimOn(dir)
		if unclaimed, _ := claim.TryLock(); unclaimed {
			err = errors.Join(err, os.RemoveAll(dir), claim.Unlock())
		}
	}
	return err
}
