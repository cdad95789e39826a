package bundle_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestLoadSendsEachBlobOnceAndTagsLast(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	var last bundle.Progress
	transfer := must(tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}, Keys: p.keys(), OnProgress: func(p bundle.Progress) { last = p }}, file))(t).Registries[0]
	ok(t, m.complete(p.keys()))

	writes, uploaded := m.written(), map[string]bool{}
	for _, write := range writes {
		if _, d, isUpload := strings.Cut(write, "digest="); isUpload && uploaded[d] {
			t.Errorf("%s was uploaded twice", d)
		} else if isUpload {
			uploaded[d] = true
		}
	}
	if transfer.UploadedBlobs != len(uploaded) || transfer.MountedBlobs != 1 || last.Done != transfer.UploadedBytes || last.Total != last.Done {
		t.Errorf("transfer %+v and progress %+v, want %d uploads, the shared layer mounted, and all bytes counted", transfer, last, len(uploaded))
	}
	// The copies of the signatures may come at any time after those.
	writes = slices.DeleteFunc(writes, func(write string) bool { return strings.Contains(write, ".sig.") })
	slices.Sort(writes[len(writes)-4 : len(writes)-2]) // The two signatures are written side by side.
	for i, want := range []string{"channel/manifests/sha256-", "release/manifests/sha256-", "release/manifests/2.15.0", "channel/manifests/stable-9"} {
		if got := writes[len(writes)-4+i]; !strings.Contains(got, want) {
			t.Errorf("closing write %d is %s, want %s", i, got, want)
		}
	}

	m.load(file, file)
	if again := m.written(); len(again) > 0 {
		t.Errorf("a second load wrote %v", again)
	}
}

// blobOffsets returns where each blob starts in a bundle file.
func blobOffsets(t *testing.T, data []byte) map[digest.Digest]int {
	offsets, r := map[digest.Digest]int{}, bytes.NewReader(data)
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if err != nil {
			wantError(t, err, io.EOF)
			return offsets
		}
		if encoded, isBlob := strings.CutPrefix(header.Name, "blobs/sha256/"); isBlob {
			offsets[digest.NewDigestFromEncoded(digest.SHA256, encoded)] = len(data) - r.Len()
		}
	}
}

// newCachingMirror runs distribution with its descriptor cache, as its stock configuration does.
func newCachingMirror(t *testing.T) *mirror {
	logrus.SetOutput(io.Discard)
	dir := t.TempDir()
	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"cache":       {"blobdescriptor": "inmemory"},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.HTTP.Secret = "test"
	return serveMirror(t, &testregistry.Registry{Dir: dir}, handlers.NewApp(context.Background(), config))
}

func TestAnyLostBlobIsNoticedAndRepaired(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *mirror{"plain": newMirror, "with a descriptor cache": newCachingMirror} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, m := newPublisher(t), start(t)
			file := p.build()
			m.load(file)
			unnoticed := 0
			for d := range blobOffsets(t, must(os.ReadFile(file))(t)) {
				ok(t, m.storage.DeleteBlob(d))
				if err := m.complete(p.keys()); err == nil {
					unnoticed++
				} else if strings.Contains(err.Error(), "is incomplete") {
					wantError(t, err, bundle.ErrIncomplete, d.String())
				}
				m.load(file)
				must(os.Stat(m.stored(d)))(t)
			}
			ok(t, m.complete(p.keys()))
			// Nothing reads the configuration of the release, the map or their signatures.
			if unnoticed != 4 {
				t.Errorf("the loss of %d blobs went unnoticed, want 4", unnoticed)
			}
		})
	}
}

func TestAnAlteredBlobIsRefusedWhetherOrNotTheRegistryHasIt(t *testing.T) {
	t.Parallel()
	p, empty, full := newPublisher(t), newMirror(t), newMirror(t)
	file := p.build()
	full.load(file)
	data := must(os.ReadFile(file))(t)
	for d, offset := range blobOffsets(t, data) {
		altered := slices.Clone(data)
		altered[offset+1]++
		ok(t, os.WriteFile(file, altered, 0o600))
		for _, m := range []*mirror{empty, full} {
			wantError(t, m.tryLoad(file), nil, file, "damaged or was altered", d.String())
		}
	}
	empty.wantNothingOffered()
}

func TestLoadChecksSignaturesBeforeItWrites(t *testing.T) {
	t.Parallel()
	m := newMirror(t)
	_, err := tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}, Keys: bundle.Keys{newKey(t).Public()}}, newPublisher(t).build())
	wantError(t, err, bundle.ErrUntrusted, "release 2.15.0")
	if writes := m.written(); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestAConflictFailsBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ file, old, replacement, want string }{
		{"web/values.yaml", "cpu: 1", "cpu: 4", "release 2.15.0"},
		{"versions.yaml", "1.33.4", "1.33.5", "version map stable-9"},
	} {
		p, fresh, m := newPublisher(t), newMirror(t), newMirror(t)
		first := p.build()
		m.load(first)
		m.written()
		p.edit(tt.file, tt.old, tt.replacement)
		second := p.build()

		wantError(t, m.tryLoad(second), nil, "already has a different "+tt.want)
		wantError(t, fresh.tryLoad(first, second), nil, "both hold "+tt.want)
		if writes := slices.Concat(fresh.written(), m.written()); len(writes) > 0 {
			t.Errorf("wrote %v", writes)
		}
	}
}

func TestASecondKeyAddsToTheSignatures(t *testing.T) {
	t.Parallel()
	p, apart, together := newPublisher(t), newMirror(t), newMirror(t)
	oldKeys, first := p.keys(), p.build()
	p.key = newKey(t)
	second := p.build()
	apart.load(first)
	wantError(t, apart.complete(p.keys()), bundle.ErrUntrusted)
	apart.load(second)
	together.load(first, second)
	for _, m := range []*mirror{apart, together} {
		ok(t, m.complete(oldKeys))
		ok(t, m.complete(p.keys()))
		if transfer := m.load(first); transfer.WrittenTags != 0 {
			t.Errorf("loading the first bundle again wrote %d tags", transfer.WrittenTags)
		}
	}
}

func TestATakenTagStaysWhereItIs(t *testing.T) {
	t.Parallel()
	p, apart, together := newPublisher(t), newMirror(t), newMirror(t)
	p.edit("release.yaml", "2.15.0", "2.14.0")
	first := p.build()
	p.edit("release.yaml", "2.14.0", "2.15.0")
	p.images("a rebuilt binary")
	second := p.build()
	apart.load(first)
	for m, transfer := range map[*mirror]bundle.Transfer{apart: apart.load(second), together: together.load(first, second)} {
		if len(transfer.Warnings) != 2 || !strings.Contains(transfer.Warnings[1], "team/web:1.0 stays at") {
			t.Errorf("warnings = %q, want one for each image", transfer.Warnings)
		}
		old, rebuilt := contents(t, first).Releases[0].Images[1], contents(t, second).Releases[0].Images[1]
		for tag, want := range map[string]digest.Digest{"1.0": old.Digest, "digest-" + rebuilt.Digest.Encoded(): rebuilt.Digest} {
			if got := must(m.client.Manifest(t.Context(), "team/web", tag))(t).Digest; got != want {
				t.Errorf("team/web:%s is %s, want %s", tag, got, want)
			}
		}
		ok(t, m.complete(p.keys()))
	}
}

func TestLoadOutlastsFaults(t *testing.T) {
	t.Parallel()
	unavailable := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	refused := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusUnauthorized)
	}
	for name, tt := range map[string]struct {
		matching string
		answer   http.HandlerFunc
	}{
		"503 to each upload":           {"digest=", unavailable},
		"503 to each manifest":         {"/manifests/", unavailable},
		"each upload cut off":          {"digest=", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"a token expires in an upload": {"digest=", refused},
		"mounts refused":               {"mount=", refused},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, m := newPublisher(t), newMirror(t)
			var struck sync.Map
			m.play(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodGet || !strings.Contains(r.URL.RequestURI(), tt.matching) {
					return false
				}
				key := r.URL.Path
				if d := r.URL.Query().Get("digest"); d != "" {
					key = d
				}
				if _, again := struck.LoadOrStore(key, true); again {
					return false
				}
				tt.answer(w, r)
				return true
			})
			m.load(p.build())
			ok(t, m.complete(p.keys()))
			if !slices.ContainsFunc(m.written(), func(write string) bool { return strings.Contains(write, tt.matching) }) {
				t.Error("no request met the fault")
			}
		})
	}
}

func TestAFailedLoadOffersNothingAndResumes(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	m.play(func(w http.ResponseWriter, r *http.Request) bool {
		denied := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "team/web/manifests/")
		if denied {
			// The failure would cut off the uploads of other images, at a moment that varies.
			for lacking := true; lacking; {
				told, err := tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}, DryRun: true}, file)
				lacking = err == nil && told.Registries[0].UploadedBlobs > 0
			}
			w.WriteHeader(http.StatusForbidden)
		}
		return denied
	})
	wantError(t, m.tryLoad(file), bundle.ErrUnauthorized, "team/web")
	m.wantNothingOffered()
	m.play(nil)
	if transfer := m.load(file); transfer.UploadedBlobs != 0 {
		t.Errorf("uploaded %d blobs again", transfer.UploadedBlobs)
	}
	ok(t, m.complete(p.keys()))
}
