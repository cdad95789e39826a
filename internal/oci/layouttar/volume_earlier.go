package layouttar

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Earlier calls use for what lies at the path and for each unfinished set of other content, which it then removes.
// Their content is unchecked.
func (w *VolumeWriter) Earlier(ctx context.Context, use func(*Volumes) error) error {
	candidates := [][]string{{w.spec.Path}}
	if !w.repairing {
		candidates = append(candidates, w.volumesAtPath())
	}
	for id, paths := range w.attempts() {
		if id != w.id {
			candidates = append(candidates, paths)
		}
	}
	for _, paths := range candidates {
		sets, _ := OpenVolumes(ctx, paths) // What cannot be opened has nothing to offer.
		for _, s := range sets {
			if err := errors.Join(use(s), s.Close()); err != nil {
				return err
			}
		}
	}
	return w.removeAttempts(func(id string) bool { return id != w.id })
}

func (w *VolumeWriter) volumesAtPath() (paths []string) {
	for {
		path := volumeName(w.spec.Path, len(paths)+1)
		if _, err := os.Stat(path); err != nil {
			return paths
		}
		paths = append(paths, path)
	}
}

// attempts lists the files in the folder by the ID of their set.
func (w *VolumeWriter) attempts() map[string][]string {
	files := map[string][]string{}
	entries, _ := os.ReadDir(w.dir)
	for _, entry := range entries {
		if id := numberSuffix.ReplaceAllString(entry.Name(), ""); len(id) == len(w.id) && strings.Trim(id, "0123456789abcdef") == "" {
			files[id] = append(files[id], filepath.Join(w.dir, entry.Name()))
		}
	}
	return files
}

func (w *VolumeWriter) removeAttempts(selected func(id string) bool) (err error) {
	for id, paths := range w.attempts() {
		for _, path := range paths {
			if selected(id) {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}
	return err
}
