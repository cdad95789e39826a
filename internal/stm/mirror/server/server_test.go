package server_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

const uploads = "/v2/team/app/blobs/uploads/"

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, o server.Options) *server.Registry {
	t.Helper()
	r, err := server.Open(dir, o)
	ok(t, err)
	t.Cleanup(func() { ok(t, r.Close()) })
	return r
}

func send(t *testing.T, r *server.Registry, method, target, body string, want int) string {
	t.Helper()
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(method, target, strings.NewReader(body)))
	if w.Code != want {
		t.Fatalf("%s %s: %d %s, want %d", method, target, w.Code, w.Body, want)
	}
	return w.Header().Get("Location")
}

func upload(t *testing.T, r *server.Registry, text string) string {
	t.Helper()
	session := send(t, r, http.MethodPost, uploads, "", http.StatusAccepted)
	return send(t, r, http.MethodPut, session+"&digest="+digest.FromString(text).String(), text, http.StatusCreated)
}

func TestAFolderHasOneServerAtATime(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, server.Options{})
	blob := upload(t, first, "data")
	for _, o := range []server.Options{{}, {ReadOnly: true}} {
		if _, err := server.Open(dir, o); err == nil || !strings.Contains(err.Error(), "another stm mirror serve") {
			t.Fatalf("a second Open with %+v: %v", o, err)
		}
	}
	ok(t, first.Close())
	readOnly := open(t, dir, server.Options{ReadOnly: true})
	send(t, readOnly, http.MethodPost, uploads, "", http.StatusMethodNotAllowed)
	send(t, readOnly, http.MethodDelete, blob, "", http.StatusMethodNotAllowed)
	if _, err := readOnly.CollectGarbage(t.Context()); err == nil {
		t.Error("a read-only registry collected garbage")
	}
	send(t, readOnly, http.MethodGet, blob, "", http.StatusOK)
}

func TestABadPasswordFileIsRefusedWithoutQuotingIt(t *testing.T) {
	for content, want := range map[string]string{
		"":                        "names no user",
		"# users\nann:hunter2\n":  "line 2",
		"ann:$apr1$hunter2$abc\n": "bcrypt",
		"hunter2\n":               "line 1",
		"\uFEFFann:hunter2\n":     "byte order mark",
	} {
		path := filepath.Join(t.TempDir(), "users")
		ok(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := server.Open(t.TempDir(), server.Options{Htpasswd: path})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %q and no password", content, err, want)
		}
	}
}

func TestACertificateAndKeyMayHaveByteOrderMarks(t *testing.T) {
	pair, err := loopback.NewCertificate()
	ok(t, err)
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	ok(t, os.WriteFile(certFile, []byte("\uFEFF"+string(pair.Cert)+"\uFEFF"+string(pair.CA)), 0o600))
	ok(t, os.WriteFile(keyFile, []byte("\uFEFF"+string(pair.Key)), 0o600))
	config, err := server.LoadTLS(certFile, keyFile)
	ok(t, err)
	if chain := config.Certificates[0].Certificate; len(chain) != 2 {
		t.Errorf("the chain has %d certificates, want 2", len(chain))
	}
}

func TestCollectGarbageClearsWhatAKilledLoadLeft(t *testing.T) {
	r := open(t, t.TempDir(), server.Options{})
	collect := func(atLeast int64) {
		t.Helper()
		if freed, err := r.CollectGarbage(t.Context()); err != nil || freed < atLeast {
			t.Fatalf("freed %d, %v; want at least %d", freed, err, atLeast)
		}
	}
	collect(0)
	send(t, r, http.MethodPatch, send(t, r, http.MethodPost, uploads, "", http.StatusAccepted), strings.Repeat("x", 5000), http.StatusAccepted)
	collect(5000)
	blob := upload(t, r, strings.Repeat("y", 5000))
	collect(5000)
	send(t, r, http.MethodGet, blob, "", http.StatusNotFound)
}

func TestServeLogsOnlyItsOwnFaults(t *testing.T) {
	dir := t.TempDir()
	r := open(t, dir, server.Options{})
	ok(t, os.WriteFile(filepath.Join(dir, "docker"), nil, 0o600)) // Nothing can be stored below a file.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var log strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- r.Serve(ctx, listener, &log) }()
	for _, path := range []string{"/v2/", "/nothing", uploads + "?token=hunter2"} {
		resp, err := http.Post("http://"+listener.Addr().String()+path, "", nil)
		ok(t, err)
		_, _ = io.Copy(io.Discard, resp.Body)
		ok(t, resp.Body.Close())
	}
	stop()
	ok(t, <-ended)
	if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "POST "+uploads+": 500") || !strings.Contains(text, "not a directory") || strings.Contains(text, "hunter2") {
		t.Errorf("the log is %q", text)
	}
}
