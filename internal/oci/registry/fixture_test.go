package registry_test

import (
	"bytes"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

// fault answers a request itself, or hands it to the real registry.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// front is a faulty proxy before a real registry.
type front struct {
	t       *testing.T
	host    string
	storage *testregistry.Registry
	next    http.Handler
	fault   atomic.Pointer[fault]

	requests, causes, connections record
}

type record struct {
	mu    sync.Mutex
	lines []string
}

func (r *record) add(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
}

func (r *record) with(text string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.lines), func(line string) bool { return !strings.Contains(line, text) })
}

func (r *record) want(t *testing.T, text string, n int) {
	t.Helper()
	if got := len(r.with(text)); got != n {
		t.Errorf("%q occurs %d times, want %d, in %q", text, got, n, r.with(""))
	}
}

var quiet = log.New(io.Discard, "", 0)

func newFront(t *testing.T) *front {
	f := &front{t: t, storage: testregistry.Start(t, testregistry.Options{})}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.storage.Host})
	proxy.ErrorLog, proxy.Transport = quiet, &http.Transport{DisableKeepAlives: true}
	f.next = proxy
	f.host = serve(t, "127.0.0.1", f)
	return f
}

func serve(t *testing.T, ip string, handler http.Handler) string {
	server := &httptest.Server{
		Listener: must(net.Listen("tcp", ip+":0"))(t),
		Config:   &http.Server{Handler: handler, ErrorLog: quiet},
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.requests.add(r.Method + " " + r.URL.Path)
	f.connections.add(r.RemoteAddr)
	if r.TLS != nil {
		r.Header.Set("X-Forwarded-Proto", "https")
	}
	if play := f.fault.Load(); play != nil {
		(*play)(w, r, f.next)
	} else {
		f.next.ServeHTTP(w, r)
	}
}

func (f *front) play(play fault) { f.fault.Store(&play) }

// on plays a fault for the requests of one method with the given numbers, from 1, or for all of them.
func on(method string, play fault, numbers ...int32) fault {
	var seen atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method && (len(numbers) == 0 || slices.Contains(numbers, seen.Add(1))) {
			play(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

func (f fault) before(g fault) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		f(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g(w, r, next) }))
	}
}

func answer(status int, body string, header ...string) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// rewrite lets a test change the real registry's answer. It sends as much of the body as change leaves.
func rewrite(change func(*httptest.ResponseRecorder)) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		got := httptest.NewRecorder()
		r.Header.Del("Expect")
		next.ServeHTTP(got, r)
		change(got)
		for name, values := range got.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(got.Code)
		_, _ = w.Write(got.Body.Bytes())
		_ = http.NewResponseController(w).Flush()
	}
}

func cutAfter(n int) fault {
	return rewrite(func(got *httptest.ResponseRecorder) { got.Body.Truncate(min(n, got.Body.Len())) })
}

func reset(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func (f *front) client(o registry.Options, traits ...registry.Trait) *registry.Client {
	if o.Location == "" {
		o.Location, o.PlainHTTP = f.host, true
	}
	if o.OnRetry == nil {
		o.OnRetry = func(cause error, _ time.Duration) { f.causes.add(cause.Error()) }
	}
	c := must(registry.New(o, traits...))(f.t)
	f.t.Cleanup(c.Close)
	return c
}

func (f *front) longRetry() *registry.Client { return f.client(registry.Options{}, registry.LongRetry) }

// direct goes round the proxy.
func (f *front) direct() *registry.Client {
	return f.client(registry.Options{Location: f.storage.Host, PlainHTTP: true})
}

func newBlob(size int) oci.Blob {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data)
	return oci.NewBlob("application/octet-stream", data)
}

func (f *front) seed(size int) oci.Blob {
	blob := newBlob(size)
	ok(f.t, f.direct().PushBlob(f.t.Context(), "app", blob.Descriptor, blob.Content))
	return blob
}

// push uploads a blob and checks that the real registry holds it.
func (f *front) push(c *registry.Client, repository string, blob oci.Blob) {
	f.t.Helper()
	ok(f.t, c.PushBlob(f.t.Context(), repository, blob.Descriptor, blob.Content))
	ok(f.t, f.direct().Blob(repository, blob.Descriptor)(f.t.Context(), oci.Discard))
}

func wantBlob(t *testing.T, c *registry.Client, blob oci.Blob, offset int64) {
	t.Helper()
	r := c.OpenBlob(t.Context(), "app", blob.Descriptor, offset)
	got := must(io.ReadAll(r))(t)
	ok(t, r.Close())
	if !bytes.Equal(got, blob.Data[offset:]) {
		t.Errorf("read %d bytes that are not the blob's last %d", len(got), blob.Size-offset)
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "secret=") {
		t.Errorf("error = %v, want %v with %q and no secret", err, kind, text)
	}
}
