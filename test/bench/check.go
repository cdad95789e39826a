package main

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

const downloadedBundle = "release.tar"

// checkRegistry asks for every tag, manifest and blob in every repository. The registry hashed them as they came.
func (t *trial) checkRegistry(ctx context.Context, r *registry) error {
	for name, want := range t.expected() {
		header, err := r.head(ctx, prefix+"/"+name)
		if err != nil {
			return err
		}
		if got := header.Get("Docker-Content-Digest"); got != want.Digest.String() {
			return fmt.Errorf("%s has the digest %s, want %s", name, got, want.Digest)
		}
	}
	return nil
}

// expected maps paths in the registry to their content. The floor moves each blob once, and no manifest.
func (t *trial) expected() map[string]ocispec.Descriptor {
	expected := map[string]ocispec.Descriptor{}
	if t.tool == floor {
		for _, blob := range t.release.Unique {
			expected[blob.Repository+"/blobs/"+blob.Digest.String()] = blob.Descriptor
		}
		return expected
	}
	for _, image := range t.release.Images {
		expected[image.Repository+"/manifests/"+image.Tag] = image.Root
		for _, manifest := range image.Manifests {
			expected[image.Repository+"/manifests/"+manifest.Digest.String()] = manifest
		}
		for _, blob := range image.Blobs {
			expected[image.Repository+"/blobs/"+blob.Digest.String()] = blob
		}
	}
	return expected
}

// missing holds the hex digests that have yet to be seen on disk.
type missing map[string]bool

// checkOutput hashes one copy of every blob and manifest in the tool's output.
func (t *trial) checkOutput() error {
	left := missing{}
	for _, want := range t.expected() {
		left[want.Digest.Encoded()] = true
	}
	err := filepath.Walk(t.out, func(name string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		if t.tool == stm && info.Name() != downloadedBundle {
			t.littered = true
			return nil
		}
		t.kept += info.Size()
		return left.crossOffFile(name)
	})
	if err == nil && len(left) > 0 {
		return fmt.Errorf("its output lacks %d blobs", len(left))
	}
	return err
}

func (m missing) crossOffFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if filepath.Base(name) != downloadedBundle {
		return m.crossOff(filepath.Base(name), file)
	}
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := m.crossOff(path.Base(header.Name), archive); err != nil {
			return err
		}
	}
}

func (m missing) crossOff(hex string, content io.Reader) error {
	if !m[hex] {
		return nil
	}
	delete(m, hex)
	got, err := digest.FromReader(content)
	if err == nil && got.Encoded() != hex {
		return fmt.Errorf("its copy of %s has the digest %s", hex, got)
	}
	return err
}
