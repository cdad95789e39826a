package bundle_test

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// noise is a binary that does not compress.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// origin is a registry that a publisher has loaded, and that records which blobs it is asked for.
type origin struct {
	*mirror
	*publisher
	t *testing.T

	asked sync.Map
}

// newOrigin has release 2.15.0, whose images share one layer of the given size.
func newOrigin(t *testing.T, size int) *origin {
	o := &origin{mirror: newMirror(t), publisher: newPublisher(t), t: t}
	o.images(noise(1, size))
	o.load(o.build())
	o.watch()
	return o
}

// watch records the Range header of each request for a blob from now on.
func (o *origin) watch() {
	o.asked.Clear()
	o.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if _, d, isBlob := strings.Cut(r.URL.Path, "/blobs/"); isBlob {
			o.asked.Store(digest.Digest(d), r.Header.Get("Range"))
		}
		return false
	})
}

func (o *origin) open(version, since string) (*bundle.Bundle, error) {
	b, err := bundle.Download(o.t.Context(), version, bundle.DownloadOptions{From: o.Registry, Keys: o.keys(), Since: since})
	if err == nil {
		o.t.Cleanup(func() { _ = b.Close() })
	}
	return b, err
}

func (o *origin) download(path string, split int64) *bundle.WriteResult {
	o.t.Helper()
	return must(must(o.open("2.15.0", ""))(o.t).WriteFile(o.t.Context(), path, bundle.WriteOptions{Split: split}))(o.t)
}

// largest returns the largest blob of a bundle file, and its content.
func largest(t *testing.T, file string) (d digest.Digest, content []byte) {
	data := read(t, file)
	for candidate, blob := range blobsOf(t, data) {
		if len(blob) > len(content) {
			d, content = candidate, blob
		}
	}
	return d, content
}

func read(t testing.TB, file string) []byte { return must(os.ReadFile(file))(t) }

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "2.15.0.tar") }

func wantSameFile(t testing.TB, got, want string) {
	t.Helper()
	if !bytes.Equal(read(t, got), read(t, want)) {
		t.Errorf("%s differs from %s", got, want)
	}
}

func wantOnly(t testing.TB, files ...string) {
	t.Helper()
	if entries := must(os.ReadDir(filepath.Dir(files[0])))(t); len(entries) != len(files) {
		t.Errorf("the folder holds %v, want only %v", entries, files)
	}
}

// blobsOf returns the blobs of a bundle file, as parts of data.
func blobsOf(t *testing.T, data []byte) map[digest.Digest][]byte {
	blobs, offsets := map[digest.Digest][]byte{}, blobOffsets(t, data)
	for d, offset := range offsets {
		size := must(strconv.ParseInt(string(data[offset-512+124:][:11]), 8, 64))(t)
		blobs[d] = data[offset:][:size]
	}
	return blobs
}
