package cache_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/cache"
)

func TestClaimRemovesOnlyWhatNobodyUses(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	used, err := cache.Claim(t.Context(), "builds", "used")
	if err != nil {
		t.Fatal(err)
	}
	parent := filepath.Dir(used)
	if err := os.Mkdir(filepath.Join(parent, "stale"), 0o750); err != nil {
		t.Fatal(err)
	}
	fresh, err := cache.Claim(t.Context(), "builds", "fresh")
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := filepath.Glob(filepath.Join(parent, "*")); !slices.Equal(got, []string{fresh, used}) {
		t.Errorf("the cache holds %v, want only %s and %s", got, fresh, used)
	}
}
