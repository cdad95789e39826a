package bundle_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
)

const volumeSize = 20_001

func TestVolumesLoadInAnyOrderUnderAnyName(t *testing.T) {
	t.Parallel()
	o, file := newOrigin(t, 100_000), tempFile(t)
	volumes := o.download(file, volumeSize).Files
	wantOnly(t, volumes...)
	var joined []byte
	for _, path := range volumes {
		data := read(t, path)
		if joined = append(joined, data[512:]...); len(data) > volumeSize {
			t.Errorf("%s has %d bytes", path, len(data))
		}
	}
	if !bytes.Equal(joined, read(t, o.build())) {
		t.Error("without their headers, the volumes are not the bundle")
	}

	backwards, inFolder := newMirror(t), newMirror(t)
	slices.Reverse(volumes)
	backwards.load(volumes...)
	ok(t, os.Rename(volumes[2], filepath.Join(filepath.Dir(file), "DISC~1")))
	ok(t, os.WriteFile(filepath.Join(filepath.Dir(file), "cosign.pub"), []byte("a key"), 0o600))
	inFolder.load(filepath.Dir(file))
	ok(t, backwards.complete(o.keys()))
	ok(t, inFolder.complete(o.keys()))
}

func TestEachDamagedOrMissingVolumeIsNamed(t *testing.T) {
	t.Parallel()
	o, file, m := newOrigin(t, 100_000), tempFile(t), newMirror(t)
	volumes, random := o.download(file, volumeSize).Files, rand.New(rand.NewPCG(1, 2))
	flip := func(path string, data []byte) error {
		data[512+random.IntN(len(data)-512)] ^= 1
		return os.WriteFile(path, data, 0o600)
	}
	for want, damage := range map[string]func(string, []byte) error{
		"is damaged":           flip,
		"is missing":           func(path string, _ []byte) error { return os.Remove(path) },
		"is truncated":         func(path string, data []byte) error { return os.Truncate(path, int64(len(data)-1)) },
		"has a damaged header": func(path string, _ []byte) error { return os.Truncate(path, 0) },
		"header":               func(path string, data []byte) error { data[60]++; return os.WriteFile(path, data, 0o600) },
	} {
		for _, path := range volumes {
			intact := read(t, path)
			ok(t, damage(path, slices.Clone(intact)))
			for _, err := range []error{verify(t, filepath.Dir(file), o.keys()), m.tryLoad(filepath.Dir(file))} {
				if wantError(t, err, nil, filepath.Base(path), want); strings.Count(err.Error(), ".tar.0") != 1 {
					t.Errorf("%q names another volume too", err)
				}
			}
			ok(t, os.WriteFile(path, intact, 0o600))
		}
	}
	m.wantNothingOffered()

	// One trip replaces all, and the good copies may lie beside the bad ones.
	again := t.TempDir()
	for _, path := range []string{volumes[2], volumes[4]} {
		ok(t, os.WriteFile(filepath.Join(again, filepath.Base(path)), read(t, path), 0o600))
		ok(t, flip(path, read(t, path)))
	}
	wantError(t, m.tryLoad(volumes...), nil, fmt.Sprintf("volume 3 of %d", len(volumes)), "volume 5 of")
	ok(t, os.WriteFile(filepath.Join(again, filepath.Base(volumes[1])), read(t, volumes[1]), 0o600))
	ok(t, os.WriteFile(volumes[1], []byte("noise"), 0o600))
	m.load(append(volumes, again)...)

	// The sender can fix its own copies.
	ok(t, os.Remove(volumes[0]))
	o.download(file, volumeSize)
	ok(t, verify(t, filepath.Dir(file), o.keys()))
}

func TestVolumesReplaceOnlyTheirLike(t *testing.T) {
	t.Parallel()
	o, file := newOrigin(t, 100_000), tempFile(t)
	o.download(file, volumeSize)
	result := o.download(file, 3*volumeSize)
	volumes := result.Files
	if wantOnly(t, volumes...); result.ResumedBytes != contents(t, filepath.Dir(file)).Size {
		t.Errorf("only %d bytes were taken from the earlier volumes", result.ResumedBytes)
	}

	ok(t, os.WriteFile(volumes[1], []byte("notes"), 0o600))
	b := must(o.open("2.15.0", ""))(t)
	for split, want := range map[int64]string{volumeSize: "is not a bundle", 700: "too small"} {
		_, err := b.WriteFile(t.Context(), file, bundle.WriteOptions{Split: split})
		wantError(t, err, nil, want)
		wantOnly(t, volumes...)
	}
}
