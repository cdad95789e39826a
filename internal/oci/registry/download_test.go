package registry_test

import (
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

func TestOpenBlobIsLazy(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	c, blob := f.longRetry(), f.seed(1000)
	ok(t, c.OpenBlob(t.Context(), "app", blob.Descriptor, 0).Close())
	wantBlob(t, c, blob, blob.Size)
	f.requests.want(t, "", 0)
	wantBlob(t, c, blob, 400)
	f.requests.want(t, "", 1)
}

func TestADownloadResumes(t *testing.T) {
	t.Parallel()
	const get = http.MethodGet
	var noRange fault = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Range")
		next.ServeHTTP(w, r)
	}
	stall := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		cutAfter(500)(w, r, next)
		hang(w, r, next)
	}
	for name, tt := range map[string]struct {
		play  fault
		cause string
	}{
		"more cuts than the budget allows in a row": {cutAfter(1000), "unexpected EOF"},
		"a cut before the first byte":               {on(get, cutAfter(0), 1), "unexpected EOF"},
		"a 502 after a cut":                         {on(get, answer(502, ""), 2).before(on(get, cutAfter(500), 1)), "502"},
		"a 429 after a cut":                         {on(get, answer(429, ""), 2).before(on(get, cutAfter(500), 1)), "429"},
		"a stall":                                   {on(get, stall, 1), "stalled"},
		"Range ignored":                             {noRange.before(on(get, cutAfter(500), 1)), "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFront(t)
			f.play(tt.play)
			var traits []registry.Trait
			if tt.cause == "stalled" {
				traits = append(traits, registry.StallAfter(3*time.Second))
			}
			wantBlob(t, f.client(registry.Options{}, traits...), f.seed(6000), 10)
			if len(f.causes.with(tt.cause)) == 0 {
				t.Errorf("causes = %q, want %q", f.causes.with(""), tt.cause)
			}
		})
	}
}

func TestADownloadEndsWhereNoRetryHelps(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	blob := f.seed(1000)
	read := f.longRetry().Blob("app", blob.Descriptor)
	f.play(answer(200, "", "Content-Length", strconv.Itoa(1000)))
	wantError(t, read(t.Context(), oci.Discard), registry.ErrNotFound, "not found")
	f.play(answer(200, "short"))
	wantError(t, read(t.Context(), oci.Discard), oci.ErrCorrupt, "only a part")
	f.play(answer(206, "tail", "Content-Range", "bytes 996-999/1000"))
	wantError(t, read(t.Context(), oci.Discard), nil, "sent the range")
}

func TestOnlyALongRetryClientTakes403ForAbsent(t *testing.T) {
	t.Parallel()
	f, blob := newFront(t), newBlob(10)
	f.play(answer(403, ""))
	if must(f.longRetry().HasBlob(t.Context(), "app", blob.Descriptor))(t) {
		t.Error("the blob is reported as present")
	}
	_, err := f.client(registry.Options{}).HasBlob(t.Context(), "app", blob.Descriptor)
	wantError(t, err, registry.ErrUnauthorized, "403")
}

func TestOnePlaceIsEnoughToCopyWithinARegistry(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	c, blob := f.client(registry.Options{Concurrency: 1}), f.seed(1<<20)
	held := c.OpenBlob(t.Context(), "app", blob.Descriptor, 0)
	must(io.ReadFull(held, make([]byte, 1)))(t)
	ok(t, c.PushBlob(t.Context(), "copy", blob.Descriptor, c.Blob("app", blob.Descriptor)))
	if !must(c.HasBlob(t.Context(), "copy", blob.Descriptor))(t) {
		t.Error("the copy is missing")
	}
	ok(t, oci.Discard(held))
}
