package imagesource

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The library holds the list of images and a config in memory, and reads all headers again for each layer and link.
const (
	maxSavedEntries = 20000
	maxSavedPath    = 1024
	maxSavedJSON    = 8 << 20
	maxSavedLayers  = 256
	maxSavedLinks   = 8
)

// savedEntries lists a `docker save` archive by clean path.
type savedEntries map[string]savedEntry

type savedEntry struct {
	size int64
	// link is the path that the entry stands for, if it is a link.
	link string
}

func scanSaved(file string) (savedEntries, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	entries, archive := savedEntries{}, tar.NewReader(opened)
	for range maxSavedEntries + 1 {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries, entries.checkJSON("manifest.json")
		} else if err != nil {
			return nil, err
		}
		if err := entries.add(header); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the archive is over the limit of %d entries", maxSavedEntries)
}

func (e savedEntries) add(header *tar.Header) error {
	name, entry := path.Clean(header.Name), savedEntry{size: header.Size}
	if header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink {
		entry.link = path.Join(path.Dir(name), header.Linkname)
	}
	switch {
	case max(len(header.Name), len(header.Linkname)) > maxSavedPath:
		return fmt.Errorf("the path of %.60q is over the limit of %d bytes", name, maxSavedPath)
	case !filepath.IsLocal(name), entry.link != "" && (path.IsAbs(header.Linkname) || !filepath.IsLocal(entry.link)):
		return fmt.Errorf("%q leads outside the archive", header.Name)
	}
	// The library takes the first entry of a name.
	if _, seen := e[name]; !seen {
		e[name] = entry
	}
	return nil
}

// size follows links. An absent file has none, and is left for the library to report if it is needed.
func (e savedEntries) size(name string) (int64, error) {
	if !filepath.IsLocal(name) {
		return 0, fmt.Errorf("%.200q leads outside the archive", name)
	}
	entry := e[path.Clean(name)]
	for range maxSavedLinks + 1 {
		if entry.link == "" {
			return entry.size, nil
		}
		entry = e[entry.link]
	}
	return 0, fmt.Errorf("%q is over the limit of %d links in a row", name, maxSavedLinks)
}

func (e savedEntries) checkJSON(name string) error {
	size, err := e.size(name)
	if size > maxSavedJSON {
		return fmt.Errorf("%q is over the limit of %d MiB", name, maxSavedJSON>>20)
	}
	return err
}

func (e savedEntries) checkImages(images tarball.Manifest) error {
	for _, image := range images {
		if len(image.Layers) > maxSavedLayers {
			return fmt.Errorf("an image has %d layers, over the limit of %d", len(image.Layers), maxSavedLayers)
		}
		if err := e.checkJSON(image.Config); err != nil {
			return err
		}
		for _, layer := range image.Layers {
			if _, err := e.size(layer); err != nil {
				return err
			}
		}
	}
	return nil
}
