package samples

import (
	"context"
	"path/filepath"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

// Released returns the same platform under the same key, as the latest release's stm builds it, with that release's updater.
func (s *Set) Released(ctx context.Context) (*Set, error) {
	source, err := binaries.Released(ctx)
	if err != nil {
		return nil, err
	}
	old := *s
	old.dir, old.updaterChart = filepath.Join(s.dir, filepath.Base(source)), updaterChart(source)
	old.stm, old.updater = filepath.Join(source, "bin", "stm"), filepath.Join(source, "bin", "updater")
	return &old, cache.Fill(ctx, filepath.Join(old.dir, "images"), func(dir string) error { return old.writeImages(dir, known) })
}

// STM returns the path of the stm that builds the set's bundles.
func (s *Set) STM() string { return s.stm }

// Updater returns the path of the binary in the set's updater image.
func (s *Set) Updater() string { return s.updater }
