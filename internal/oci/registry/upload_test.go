package registry_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

const put, patch, post = http.MethodPut, http.MethodPatch, http.MethodPost

func bodyLimit(limit int64, refuse fault) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.ContentLength > limit {
			refuse(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// tooLarge leaves the body unread, as nginx does.
func tooLarge(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusRequestEntityTooLarge)
}

// tear lets the registry have the first bytes of a chunk.
func tear(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	r.Body, r.ContentLength = io.NopCloser(io.LimitReader(r.Body, 1000)), 1000
	r.Header.Del("Content-Range")
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func TestAnUploadIsTwoRequests(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	c := f.longRetry()
	for _, size := range []int{0, 1, 1000, 2000, 3000, 1 << 20} {
		f.push(c, "app", newBlob(size))
	}
	f.requests.want(t, "", 12)
	if used := slices.Compact(f.connections.with("")); len(used) > 3 {
		t.Errorf("connections are not reused: %q", used)
	}
}

func TestAnUploadOutlastsFaults(t *testing.T) {
	t.Parallel()
	limit := bodyLimit(300<<10, tooLarge)
	relative := rewrite(func(got *httptest.ResponseRecorder) {
		if address, err := url.Parse(got.Header().Get("Location")); err == nil {
			got.Header().Set("Location", address.RequestURI())
		}
		got.Code = map[int]int{201: 202, 202: 201}[got.Code]
	})
	for name, tt := range map[string]struct {
		play fault
		// sessions is how many the upload may open, or 0 if that is up to the registry.
		sessions int
	}{
		"a 503":                         {on(put, answer(503, ""), 1), 1},
		"a reset":                       {on(put, reset, 1), 1},
		"a body limit":                  {limit, 1},
		"resets after a 413":            {on(put, answer(413, ""), 1).before(bodyLimit(300<<10, reset)), 1},
		"a torn chunk":                  {limit.before(on(patch, tear, 2)), 1},
		"a torn chunk ends the session": {limit.before(on(patch, tear, 2)).before(on(http.MethodGet, answer(404, ""))), 0},
		"a lost session":                {limit.before(on(patch, answer(404, ""), 3)), 2},
		"relative addresses, 201, 202":  {limit.before(relative).onlyWrites(), 1},
		"tokens too short for the blob": {bodyLimit(300<<10, answer(401, "")), 1},
		"a proxy that knows no Expect":  {limit.before(on(patch, answer(417, ""), 1)), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFront(t)
			f.play(tt.play)
			f.push(f.longRetry(), "app", newBlob(1<<20+7))
			if tt.sessions > 0 {
				f.requests.want(t, "POST", tt.sessions)
			}
			if len(f.causes.with("")) == 0 {
				t.Error("no retry was reported")
			}
		})
	}
}

func (f fault) onlyWrites() fault { return on(post, f).before(on(patch, f)).before(on(put, f)) }

func TestAnUploadOutlastsSilence(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	f.play(on(put, hang, 1))
	f.push(f.client(registry.Options{}, registry.LongRetry, registry.StallAfter(2*time.Second)), "app", newBlob(1000))
	if len(f.causes.with("stalled")) == 0 {
		t.Errorf("causes = %q, want a stall", f.causes.with(""))
	}
}

func TestABodyLimitIsRemembered(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	f.play(bodyLimit(300<<10, answer(413, "")))
	c := f.longRetry()
	f.push(c, "app", newBlob(1<<20))
	f.push(c, "app", newBlob(1<<20+1))
	f.causes.want(t, "413", 2)
	f.causes.want(t, "chunks of 256 KiB", 1)
}

func TestAnUploadEndsWhereNoRetryHelps(t *testing.T) {
	t.Parallel()
	f, blob := newFront(t), newBlob(200<<10)
	for text, play := range map[string]fault{
		"raise the limit":         bodyLimit(1000, answer(413, "")),
		"several replicas":        on(put, answer(404, "")),
		"check the credentials":   on(put, answer(401, "")),
		"quota":                   on(put, answer(403, `{"errors": [{"code": "DENIED", "message": "over quota"}]}`)),
		"gave no address":         answer(202, ""),
		"redirects more than 10 ": answer(307, "", "Location", "/again?secret=1"),
	} {
		f.play(play)
		wantError(t, f.longRetry().PushBlob(t.Context(), "app", blob.Descriptor, blob.Content), nil, text)
	}
}

func TestABadSourceIsNotBlamedOnTheRegistry(t *testing.T) {
	t.Parallel()
	f, blob := newFront(t), newBlob(1000)
	damaged := oci.Opened(blob.Descriptor, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(make([]byte, 1000))), nil })
	wantError(t, f.longRetry().PushBlob(t.Context(), "app", blob.Descriptor, damaged), oci.ErrCorrupt, "does not match")
	f.causes.want(t, "", 0)
}

func TestARefusedMountsSessionIsUsedOrCancelled(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	c, present, absent := f.longRetry(), f.seed(10), newBlob(20)
	for repository, blob := range map[string]oci.Blob{"mounted": present, "used": absent, "unused": absent} {
		if got := c.MountBlob(t.Context(), repository, "app", blob.Descriptor); got != (repository == "mounted") {
			t.Errorf("mount into %s = %t", repository, got)
		}
	}
	f.push(c, "used", absent)
	c.Close()
	f.requests.want(t, "POST", 3)
	f.requests.want(t, "DELETE /v2/unused/", 1)
}

func TestARegistryThatNeverMountsIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, status := range []int{202, 400, 401, 403, 404} {
		f := newFront(t)
		f.play(answer(status, ""))
		c := f.longRetry()
		for range 20 {
			if c.MountBlob(t.Context(), "copy", "app", newBlob(10).Descriptor) {
				t.Errorf("%d counts as mounted", status)
			}
		}
		f.requests.want(t, "POST", 8)
	}
}
