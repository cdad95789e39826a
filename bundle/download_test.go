package bundle_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func TestADownloadIsTheBundleThatWasBuilt(t *testing.T) {
	t.Parallel()
	o, file := newOrigin(t, 100_000), tempFile(t)
	o.written()
	o.download(file, 0)
	wantSameFile(t, file, o.build())
	wantOnly(t, file)
	if writes := o.written(); len(writes) > 0 {
		t.Errorf("wrote to the source: %v", writes)
	}

	layer, _ := largest(t, file)
	o.watch()
	if result := o.download(file, 0); result.ResumedBytes != contents(t, file).Size {
		t.Errorf("a second download kept %d bytes", result.ResumedBytes)
	}
	if _, asked := o.asked.Load(layer); asked {
		t.Error("a second download fetched the layer")
	}
}

func TestDownloadRefuses(t *testing.T) {
	t.Parallel()
	o, file := newOrigin(t, 100_000), tempFile(t)
	_, err := bundle.Download(t.Context(), "2.15.0", bundle.DownloadOptions{From: o.Registry, Keys: bundle.Keys{newKey(t).Public()}})
	wantError(t, err, bundle.ErrUntrusted)
	_, err = o.open("2.16.0", "")
	wantError(t, err, bundle.ErrNotFound, "does not list 2.16.0", "2.15.0")
	_, err = o.open("2.14.0", "")
	wantError(t, err, bundle.ErrNotFound, "lacks release 2.14.0")
	_, err = o.open("2.14.0", "2.15.0")
	wantError(t, err, nil, "2.14.0", "2.15.0")
	o.retag("shturval/release", "2.15.0", "2.14.0")
	_, err = o.open("2.14.0", "")
	wantError(t, err, bundle.ErrMismatch)

	layer, content := largest(t, o.build())
	content[5]++
	ok(t, os.WriteFile(o.stored(layer), content, 0o600))
	_, err = must(o.open("2.15.0", ""))(t).WriteFile(t.Context(), file, bundle.WriteOptions{})
	wantError(t, err, nil, "team/migrate:1.0", layer.String(), "does not match")
	ok(t, o.storage.DeleteBlob(layer))
	_, err = must(o.open("2.15.0", ""))(t).WriteFile(t.Context(), file, bundle.WriteOptions{})
	wantError(t, err, bundle.ErrIncomplete, "team/migrate:1.0", layer.String())
	wantOnly(t, file+".partial")
}

// interrupt stops a download once the first bytes of the largest blob are on disk.
func (o *origin) interrupt(file string, split int64, after int) {
	t := o.t
	layer, content := largest(t, o.build())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.play(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, layer.String()) {
			return false
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content[:after])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
	_, err := must(o.open("2.15.0", ""))(t).WriteFile(ctx, file, bundle.WriteOptions{Split: split, OnProgress: func(p bundle.Progress) {
		if p.Total > 0 && p.Total-p.Done == int64(len(content)-after) {
			cancel()
		}
	}})
	wantError(t, err, context.Canceled)
	wantOnly(t, file+".partial")
	o.watch()
}

func TestADownloadResumesInsideABlob(t *testing.T) {
	t.Parallel()
	const size, cut = 600_000, 300_001
	spoil := func(o *origin, file string) {
		_, content := largest(o.t, o.build())
		for _, path := range must(filepath.Glob(file + ".partial/*"))(o.t) {
			ok(o.t, os.WriteFile(path, bytes.Replace(read(o.t, path), content[100:120], content[200:220], 1), 0o600))
		}
	}
	newMap := func(o *origin, _ string) {
		o.edit("versions.yaml", "revision: 9", "revision: 10")
		o.load(o.build())
	}
	resumed := fmt.Sprintf("bytes=%d-", cut)
	for name, tt := range map[string]struct {
		split, splitNext int64
		meanwhile        func(*origin, string)
		wantRange        string
	}{
		"one file":               {wantRange: resumed},
		"volumes":                {split: 70_000, splitNext: 70_000, wantRange: resumed},
		"another size":           {split: 70_000, splitNext: 200_000, wantRange: resumed},
		"a new map":              {meanwhile: newMap, wantRange: resumed},
		"the disk has lost data": {meanwhile: spoil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, file := newOrigin(t, size), tempFile(t)
			o.interrupt(file, tt.split, cut)
			if tt.meanwhile != nil {
				tt.meanwhile(o, file)
				o.watch()
			}
			var last bundle.Progress
			result := must(must(o.open("2.15.0", ""))(t).WriteFile(t.Context(), file, bundle.WriteOptions{Split: tt.splitNext, OnProgress: func(p bundle.Progress) {
				if p.Step == last.Step && p.Done < last.Done || p.Done > p.Total {
					t.Errorf("progress went from %+v to %+v", last, p)
				}
				last = p
			}}))(t)
			layer, _ := largest(t, o.build())
			if got, _ := o.asked.Load(layer); got == nil || !strings.HasPrefix(fmt.Sprint(got, "|"), cmp.Or(tt.wantRange, "|")) || last.Done != last.Total {
				t.Errorf("asked last for the range %q, want %q; progress ended in %+v", got, tt.wantRange, last)
			}
			ok(t, verify(t, filepath.Dir(file), o.keys()))
			wantOnly(t, result.Files...)
		})
	}
}

func TestADownloadToRegistriesCrossesTheLinkOnce(t *testing.T) {
	t.Parallel()
	o, first, second := newOrigin(t, 100_000), newMirror(t), newMirror(t)
	layer, _ := largest(t, o.build())
	var fetches atomic.Int32
	o.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, layer.String()) {
			fetches.Add(1)
		}
		return false
	})
	first.play(refuseMounts)
	must(bundle.Load(t.Context(), []*bundle.Bundle{must(o.open("2.15.0", ""))(t)}, bundle.LoadOptions{To: []bundle.Registry{first.Registry, second.Registry}}))(t)
	ok(t, first.complete(o.keys()))
	ok(t, second.complete(o.keys()))
	if fetches.Load() != 1 {
		t.Errorf("the layer was fetched %d times", fetches.Load())
	}

	// Damage in the first registry is not the fault of the next.
	third := newMirror(t)
	ok(t, os.WriteFile(first.stored(layer), make([]byte, len(read(t, first.stored(layer)))), 0o600))
	loaded := must(bundle.Load(t.Context(), []*bundle.Bundle{must(o.open("2.15.0", ""))(t)}, bundle.LoadOptions{To: []bundle.Registry{first.Registry, third.Registry}}))(t)
	if warnings := loaded.Registries[1].Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], first.Location) {
		t.Errorf("got the warnings %q", warnings)
	}
	ok(t, third.complete(o.keys()))

	ok(t, o.storage.DeleteBlob(layer))
	result, err := bundle.Load(t.Context(), []*bundle.Bundle{must(o.open("2.15.0", ""))(t)}, bundle.LoadOptions{To: []bundle.Registry{newMirror(t).Registry, second.Registry}})
	if wantError(t, err, bundle.ErrIncomplete, "team/migrate:1.0", o.Location); result != nil {
		t.Errorf("a fault of the source was put down to the targets: %+v", result)
	}
}

func refuseMounts(w http.ResponseWriter, r *http.Request) bool {
	if r.URL.Query().Has("mount") {
		w.WriteHeader(http.StatusBadRequest)
	}
	return r.URL.Query().Has("mount")
}
