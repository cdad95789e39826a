package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
)

func gzipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))(t)
	ok(t, w.Close())
	return out.Bytes()
}

func TestAFolderPassesOverNoBundleInSilence(t *testing.T) {
	t.Parallel()
	file := newPublisher(t).build()
	var other bytes.Buffer
	ok(t, tar.NewWriter(&other).WriteHeader(&tar.Header{Name: "manifest.json"}))
	for _, tt := range []struct {
		name    string
		data    []byte
		refusal string
		named   bool
	}{
		{"2.16.0.tar", nil, "empty or damaged", true},
		{"2.16.0.TAR", make([]byte, 9000), "empty or damaged", true},
		{"2.16.0.tar.001", make([]byte, 9000), "empty or damaged", true},
		{"2.16.0.tar.gz", gzipped(t, read(t, file)), "gunzip", true},
		{"2.16.0.tgz", gzipped(t, read(t, file)), "gunzip", true},
		{"2.16.0.tar.xz", []byte("\xfd7zXZ"), "", true},
		{"chart.tgz", gzipped(t, other.Bytes()), "", true},
		{"images.tar", other.Bytes(), "", true},
		{"README.txt", []byte("Load this first."), "", false},
		{"._bundle.tar", []byte("\x00\x05\x16\x07"), "", false},
	} {
		stray := filepath.Join(filepath.Dir(file), tt.name)
		ok(t, os.WriteFile(stray, tt.data, 0o600))
		if b, err := bundle.Open(t.Context(), filepath.Dir(file)); tt.refusal != "" {
			wantError(t, err, nil, stray, tt.refusal)
		} else if ok(t, err); slices.Contains(b.PassedOver(), stray) != tt.named || b.Close() != nil {
			t.Errorf("with %s, %q are passed over", tt.name, b.PassedOver())
		}
		ok(t, os.Remove(stray))
	}
}

func TestAFailedBuildLeavesFinishedVolumesAlone(t *testing.T) {
	t.Parallel()
	p, file := newPublisher(t), tempFile(t)
	p.images(noise(1, 100_000))
	write := func(split int64) ([]string, error) {
		b := must(build.Releases(t.Context(), []string{p.path("release.yaml")}, build.Options{Key: p.key}))(t)
		defer func() { _ = b.Close() }()
		result, err := b.WriteFile(t.Context(), file, bundle.WriteOptions{Split: split})
		if err != nil {
			return nil, err
		}
		return result.Files, nil
	}
	// Each form of the bundle takes the place of the other.
	for _, split := range []int64{volumeSize, 0, volumeSize} {
		wantOnly(t, must(write(split))(t)...)
	}
	volumes := must(write(volumeSize))(t)
	layer, data := largest(t, p.build())
	data[1000] ^= 1
	p.write("images/blobs/sha256/"+layer.Encoded(), string(data))
	_, err := write(volumeSize)
	wantError(t, err, nil, "does not match")
	wantOnly(t, volumes...)
	ok(t, verify(t, filepath.Dir(file), p.keys()))
}
