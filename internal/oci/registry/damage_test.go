package registry_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// flip changes one byte, so far from the end that a tag stays a tag.
func flip(fromEnd int) fault {
	return rewrite(func(got *httptest.ResponseRecorder) { got.Body.Bytes()[got.Body.Len()-fromEnd] ^= 1 })
}

func TestOneBadByteOnTheWireIsReadAgain(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	blob, c := f.seed(300_000), f.client(registry.Options{})
	manifest := must(oci.NewManifest(blob.Descriptor, []ocispec.Descriptor{}...))(t)
	ok(t, f.direct().PushManifest(t.Context(), "app", "stable-7", manifest))
	mute := rewrite(func(got *httptest.ResponseRecorder) { got.Header().Del("Docker-Content-Digest") })
	for _, nth := range []int32{1, 2} {
		for _, name := range []string{"stable-7", manifest.Digest.String()} {
			for _, play := range []fault{on(http.MethodGet, flip(5), nth), mute.before(on(http.MethodGet, flip(5), nth))} {
				if f.play(play); must(c.Manifest(t.Context(), "app", name))(t).Digest != manifest.Digest {
					t.Errorf("%s has another digest after read %d was damaged", name, nth)
				}
			}
		}
		for fromEnd := 2; fromEnd < 8; fromEnd++ {
			f.play(on(http.MethodGet, flip(fromEnd), nth))
			if tags := must(c.Tags(t.Context(), "app"))(t); !slices.Equal(tags, []string{"stable-7"}) {
				t.Errorf("the tags are %q", tags)
			}
		}
	}
	f.play(on(http.MethodGet, flip(200_000), 1))
	if got := must(oci.ReadAll(t.Context(), blob.Descriptor, c.Blob("app", blob.Descriptor), blob.Size))(t); !bytes.Equal(got.Data, blob.Data) {
		t.Error("the blob is damaged")
	}
	f.play(on(http.MethodGet, flip(200_000), 1))
	ok(t, f.direct().PushBlob(t.Context(), "copy", blob.Descriptor, c.Blob("app", blob.Descriptor)))
	ok(t, f.direct().Blob("copy", blob.Descriptor)(t.Context(), oci.Discard))

	f.play(flip(5))
	wantError(t, c.Blob("app", blob.Descriptor)(t.Context(), oci.Discard), oci.ErrCorrupt, "does not match")
}

func TestARefusedRangeStartsTheBlobAnew(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	blob := f.seed(100_000)
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestedRangeNotSatisfiable, http.StatusNotImplemented} {
		refusing := fault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Header.Get("Range") != "" {
				next = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
			}
			next.ServeHTTP(w, r)
		})
		f.play(refusing.before(on(http.MethodGet, cutAfter(50_000), 1)))
		wantBlob(t, f.longRetry(), blob, 0)
		served := f.longRetry()
		f.play(on(http.MethodGet, refusing, 2, 3))
		wantBlob(t, served, blob, 70_000)
		wantBlob(t, served, blob, 70_000)
		f.play(refusing)
		if !must(f.client(registry.Options{}).HasBlob(t.Context(), "app", blob.Descriptor))(t) {
			t.Errorf("with %d the blob counts as absent", status)
		}
	}
}

// Google Artifact Registry takes a blob only in one request.
func TestRefusedChunksGiveWayToWholeUploads(t *testing.T) {
	t.Parallel()
	// A 400 may also be for the session, so a new one is tried first.
	for status, patches := range map[int]int{http.StatusBadRequest: 2, http.StatusMethodNotAllowed: 1, http.StatusNotImplemented: 1} {
		f := newFront(t)
		f.play(on(http.MethodPatch, answer(status, "")).before(on(http.MethodPut, answer(http.StatusUnauthorized, ""), 1, 2, 4, 5)))
		c := f.longRetry()
		f.push(c, "app", newBlob(200_000))
		f.push(c, "app", newBlob(200_001))
		f.requests.want(t, "PATCH", patches)
		f.causes.want(t, "takes no upload in chunks", 1)
	}
	for host, want := range map[string]bool{"europe-docker.pkg.dev": true, "US-docker.PKG.dev:443": true, "pkg.dev.example.com": false} {
		if registry.TakesOnlyWhole(host) != want {
			t.Errorf("%s takes only whole uploads: want %t", host, want)
		}
	}
}

func TestChunksThatHaveWorkedStayInUse(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	f.play(on(http.MethodPatch, answer(http.StatusRequestedRangeNotSatisfiable, ""), 3, 4).before(on(http.MethodPut, answer(http.StatusUnauthorized, ""), 1, 2, 4, 5)))
	c := f.longRetry()
	f.push(c, "app", newBlob(200_000))
	f.push(c, "app", newBlob(200_001))
	f.causes.want(t, "lost an upload", 2)
	f.causes.want(t, "takes no upload in chunks", 0)
}
