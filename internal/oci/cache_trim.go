package oci

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxSize = 20 << 30
	// maxAge outlasts a quarter between two builds.
	maxAge = 120 * 24 * time.Hour
	// A partial file that nothing has written to for maxPartialAge was left by a build that was killed.
	maxPartialAge = time.Hour
	partialSuffix = ".partial"
)

// Trim removes what has long been unused, and then the least recently used until the rest fits.
// It leaves alone a cache to which nothing was added.
func (c *Cache) Trim() {
	if c == nil || !c.grown.Load() {
		return
	}
	var size int64
	for _, file := range c.newestFirst() {
		age := time.Since(file.ModTime())
		stale := age > maxPartialAge
		if !strings.HasSuffix(file.Name(), partialSuffix) {
			size += file.Size()
			stale = age > maxAge || size > maxSize
		}
		if stale {
			_ = os.Remove(filepath.Join(c.dir, file.Name())) // Another build may have been quicker.
		}
	}
}

func (c *Cache) newestFirst() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}
