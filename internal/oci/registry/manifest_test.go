package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

func (f *front) seedImage(tags ...string) oci.Blob {
	manifest := must(oci.NewManifest(f.seed(10).Descriptor, f.seed(20).Descriptor))(f.t)
	for _, tag := range tags {
		ok(f.t, f.direct().PushManifest(f.t.Context(), "app", tag, manifest))
	}
	return manifest
}

func TestARefusedManifest(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	manifest := f.seedImage()
	for _, tt := range []struct {
		status             int
		words              string
		refused, immutable bool
	}{
		{412, "configured as immutable", true, true},
		{400, "Repository does not allow updating assets", true, true},
		{403, "no permission to overwrite", true, true},
		{409, "conflict", true, true},
		{405, "not allowed", true, false},
		{400, "manifest invalid", true, false},
		{401, "who are you", false, false},
		{500, "oops", false, false},
	} {
		f.play(answer(tt.status, fmt.Sprintf(`{"errors": [{"code": "DENIED", "message": %q}]}`, tt.words)))
		err := f.client(registry.Options{}).PushManifest(t.Context(), "app", "v1", manifest)
		wantError(t, err, nil, tt.words)
		if errors.Is(err, registry.ErrRefused) != tt.refused || strings.Contains(fmt.Sprint(err), "tag immutability") != tt.immutable {
			t.Errorf("%+v: %v", tt, err)
		}
	}
}

func TestDeleteManifest(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	c, manifest := f.longRetry(), f.seedImage("v1")
	ok(t, c.DeleteManifest(t.Context(), "app", manifest.Digest))
	ok(t, c.DeleteManifest(t.Context(), "app", manifest.Digest))
	_, err := c.Manifest(t.Context(), "app", "v1")
	wantError(t, err, registry.ErrNotFound, "not found")
	f.play(answer(405, `{"errors": [{"code": "DENIED"}]}`))
	wantError(t, c.DeleteManifest(t.Context(), "app", manifest.Digest), registry.ErrRefused, "while an index lists it")
	f.play(answer(405, ""))
	wantError(t, c.DeleteManifest(t.Context(), "app", manifest.Digest), registry.ErrRefused, "deletes turned off")
}

func TestPagedTags(t *testing.T) {
	t.Parallel()
	want := []string{"a", "b", "c", "d", "e"}
	var inPairs fault = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery = "n=2&last=" + r.URL.Query().Get("last")
		next.ServeHTTP(w, r)
	}
	for _, absolute := range []bool{false, true} {
		f := newFront(t)
		f.seedImage(want...)
		f.play(on(http.MethodGet, reset, 2).before(inPairs).before(rewrite(func(got *httptest.ResponseRecorder) {
			if absolute {
				got.Header().Set("Link", strings.Replace(got.Header().Get("Link"), "</", "<http://"+f.host+"/", 1))
			}
		})))
		if got := must(f.longRetry().Tags(t.Context(), "app"))(t); !slices.Equal(got, want) {
			t.Errorf("tags = %q, want %q", got, want)
		}
		f.requests.want(t, "tags/list", 2*3+1) // Each page is read twice, and the failure repeats only one.
	}
}

func TestListsAreBounded(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	c := f.longRetry()
	f.play(answer(200, `{"tags": []}`, "Link", `</v2/app/tags/list>; rel="next"`))
	_, err := c.Tags(t.Context(), "app")
	wantError(t, err, nil, "limit of 1000 pages")
	f.play(answer(200, `{"tags": [`+strings.Repeat(`"a",`, registry.MaxTags)+`"a"]}`))
	_, err = c.Tags(t.Context(), "app")
	wantError(t, err, nil, "limit of 100000 tags")
	f.play(answer(200, `{"manifests": [`+strings.Repeat(`{},`, registry.MaxReferrers)+`{}]}`, "Content-Type", ocispec.MediaTypeImageIndex))
	_, err = c.Referrers(t.Context(), "app", newBlob(1).Digest)
	wantError(t, err, nil, "limit of 1000 referrers")
}
