package corpus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

// ErrNoLab says how to get the real images.
var ErrNoLab = errors.New("the lab's Kubernetes images have not been built; run `make e2e` once, as root (see docs/testing.md)")

// labImage matches a folder that the lab names BINARY-TAG-HASH.
var labImage = regexp.MustCompile(`^(etcd|pause|kube-[a-z-]+)-(v?[0-9].*)-[0-9a-f]{12}$`)

// Lab is the images that the lab has built in dir, which must include those of "make e2e".
func Lab(dir string) Source {
	return func(_ context.Context, blobs string) ([]Image, error) {
		folders, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var images []Image
		for _, folder := range folders {
			match := labImage.FindStringSubmatch(folder.Name())
			if match == nil || has(images, match[1], match[2]) {
				continue
			}
			root, err := linkLayout(filepath.Join(dir, folder.Name()), blobs)
			if err != nil {
				return nil, err
			}
			images = append(images, Image{Repository: match[1], Tag: match[2], Root: root})
		}
		if !has(images, "kube-apiserver", "v"+binaries.Lab.First()) || !has(images, "kube-apiserver", "v"+binaries.Lab.Last()) {
			return nil, fmt.Errorf("%s: %w", dir, ErrNoLab)
		}
		return images, nil
	}
}

func has(images []Image, repository, tag string) bool {
	return slices.ContainsFunc(images, func(i Image) bool { return i.Repository == repository && i.Tag == tag })
}

// linkLayout adds the blobs of a layout with one image to a folder, and returns the image.
func linkLayout(layout, blobs string) (ocispec.Descriptor, error) {
	index, err := readLinks(filepath.Join(layout, ocispec.ImageIndexFile))
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	files, err := os.ReadDir(filepath.Join(layout, blobsDir))
	if err != nil || len(index.Manifests) != 1 {
		return ocispec.Descriptor{}, errors.Join(fmt.Errorf("%s is not a layout with one image", layout), err)
	}
	for _, file := range files {
		if err := os.Link(filepath.Join(layout, blobsDir, file.Name()), filepath.Join(blobs, file.Name())); err != nil && !errors.Is(err, fs.ErrExist) {
			return ocispec.Descriptor{}, err
		}
	}
	root := index.Manifests[0]
	return ocispec.Descriptor{MediaType: root.MediaType, Digest: root.Digest, Size: root.Size}, nil
}
