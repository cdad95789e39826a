package oci

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
)

// fetch reads text through the cache, and reports whether it was downloaded.
func fetch(t *testing.T, c *Cache, text string) (downloaded bool) {
	t.Helper()
	var got bytes.Buffer
	err := c.Copy(t.Context(), digest.FromString(text), &got, func(w io.Writer) error {
		downloaded = true
		_, err := io.WriteString(w, text)
		return err
	})
	if err != nil || got.String() != text {
		t.Errorf("got %.20q, %v", got.String(), err)
	}
	return downloaded
}

func newCache(t *testing.T) *Cache { return NewCache(t.TempDir(), func(err error) { t.Error(err) }) }

func names(c *Cache) (names []string) {
	for _, file := range c.newestFirst() {
		names = append(names, file.Name())
	}
	return names
}

func TestOnlyIntactContentIsKeptAndUsed(t *testing.T) {
	c, d := newCache(t), digest.FromString("right")
	for text, failure := range map[string]error{"wrong": nil, "rig": io.ErrUnexpectedEOF} {
		err := c.Copy(t.Context(), d, io.Discard, func(w io.Writer) error {
			_, _ = io.WriteString(w, text)
			return failure
		})
		if !errors.Is(err, failure) || len(names(c)) > 0 {
			t.Errorf("after %q: %v, and the cache holds %v", text, err, names(c))
		}
	}
	if !fetch(t, c, "right") || fetch(t, c, "right") {
		t.Error("want one download for two uses")
	}
	if err := os.WriteFile(filepath.Join(c.dir, d.Encoded()), []byte("wrong"), 0o600); err != nil {
		t.Fatal(err)
	}
	if !fetch(t, c, "right") || fetch(t, c, "right") {
		t.Error("want a damaged entry to be downloaded again, once")
	}
}

func TestBuildsShareACache(t *testing.T) {
	dir, text := t.TempDir(), strings.Repeat("layer", 100_000)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			c := NewCache(dir, func(err error) { t.Error(err) })
			fetch(t, c, text)
			c.Trim()
		})
	}
	group.Wait()
	if c := NewCache(dir, nil); len(names(c)) != 1 || fetch(t, c, text) {
		t.Errorf("the cache holds %v", names(c))
	}
}

func TestAnUnusableFolderCostsOnlyAWarning(t *testing.T) {
	warnings := 0
	c := NewCache("cache.go", func(error) { warnings++ })
	if first, second := fetch(t, c, "a"), fetch(t, c, "a"); !first || !second || warnings != 1 {
		t.Errorf("got %d warnings", warnings)
	}
}

func TestTrim(t *testing.T) {
	c := newCache(t)
	fetch(t, c, "used")
	plant := func(name string, size int64, age time.Duration) {
		path := filepath.Join(c.dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size), os.Chtimes(path, time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
	}
	used := digest.FromString("used").Encoded()
	if err := os.Chtimes(filepath.Join(c.dir, used), time.Time{}, time.Now().Add(-2*maxAge)); err != nil {
		t.Fatal(err)
	}
	fetch(t, c, "used")
	plant("running.partial", 1, time.Minute)
	plant("killed.partial", 1, 2*maxPartialAge)
	plant("forgotten", 1, maxAge+time.Hour)
	if c.Trim(); !slices.Equal(names(c), []string{used, "running.partial"}) {
		t.Errorf("by age, the cache keeps %v", names(c))
	}
	plant("recent", maxSize/2, time.Hour) // Sparse files.
	plant("older", maxSize/2, 2*time.Hour)
	if c.Trim(); !slices.Equal(names(c), []string{used, "running.partial", "recent"}) {
		t.Errorf("by size, the cache keeps %v", names(c))
	}
}
