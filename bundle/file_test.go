package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content/memory"
	"oras.land/oras-go/v2/content/oci"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func verify(t *testing.T, file string, keys bundle.Keys) error {
	b, err := bundle.Open(t.Context(), file)
	if err != nil {
		return err
	}
	defer func() { _ = b.Close() }()
	return b.Verify(t.Context(), keys, nil)
}

func TestVerifyNoticesAChangeAnywhere(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	path := p.build()
	ok(t, verify(t, path, p.keys()))
	wantError(t, verify(t, path, bundle.Keys{newKey(t).Public()}), bundle.ErrUntrusted)

	data := must(os.ReadFile(path))(t)
	file := must(os.OpenFile(path, os.O_WRONLY, 0))(t)
	defer func() { _ = file.Close() }()
	// An odd step reaches headers, content and padding alike.
	for offset := 0; offset < len(data); offset += 23 {
		must(file.WriteAt([]byte{data[offset] ^ 1}, int64(offset)))(t)
		if verify(t, path, p.keys()) == nil {
			t.Errorf("a change of byte %d went unnoticed", offset)
		}
		must(file.WriteAt(data[offset:offset+1], int64(offset)))(t)
	}
	for size := len(data) - 128; size > 0; size -= 128 {
		ok(t, file.Truncate(int64(size)))
		wantError(t, verify(t, path, p.keys()), nil, path, "truncated")
	}
}

func tarOf(t *testing.T, names ...string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range names {
		ok(t, archive.WriteHeader(&tar.Header{Name: name}))
	}
	ok(t, archive.Close())
	return out.Bytes()
}

func TestOpenSaysWhatAForeignFileIs(t *testing.T) {
	t.Parallel()
	good := must(os.ReadFile(newPublisher(t).build()))(t)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must(zipper.Write(good))(t)
	ok(t, zipper.Close())
	body := good[:len(good)-1024]
	for want, data := range map[string][]byte{
		"it is empty":                  nil,
		"not a tar archive":            bytes.Repeat([]byte("<html>"), 500),
		"gunzip":                       zipped.Bytes(),
		"docker save":                  tarOf(t, "oci-layout", "index.json", "manifest.json"),
		"OCI layout from another tool": tarOf(t, "./oci-layout", "./index.json"),
		"some other tar":               tarOf(t, "etc/passwd"),
		"format version 2":             bytes.Replace(good, []byte(`"formatVersion":1`), []byte(`"formatVersion":2`), 1),
		"index.json does not match":    bytes.Replace(good, []byte("release/2.15.0"), []byte("release/2.16.0"), 1),
		"does not belong in it":        slices.Concat(body, tarOf(t, "../outside")),
		"is repeated":                  slices.Concat(body, tarOf(t, "index.json")),
		"should be zero":               slices.Concat(good, good),
	} {
		path := filepath.Join(t.TempDir(), "file")
		ok(t, os.WriteFile(path, data, 0o600))
		_, err := bundle.Open(t.Context(), path)
		wantError(t, err, nil, path, want)
	}
}

func TestOrasReadsABundleInPlace(t *testing.T) {
	t.Parallel()
	file := newPublisher(t).build()
	layout := must(oci.NewFromTar(t.Context(), file))(t)
	release := contents(t, file).Releases[0]
	for name, want := range map[string]string{"shturval/release/2.15.0": release.Digest.String(), "team/web/1.0": release.Images[1].Digest.String()} {
		if got := must(oras.Copy(t.Context(), layout, name, memory.New(), "copy", oras.DefaultCopyOptions))(t); got.Digest.String() != want {
			t.Errorf("%s is %s, want %s", name, got.Digest, want)
		}
	}
}
