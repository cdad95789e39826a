package bundle_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError fails unless err has the kind, if one is given, and all the words.
func wantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want one of kind %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}

// publisher is a folder with the source of a small release, and a key.
// Its two images have two platforms each, and share their layer.
type publisher struct {
	t       *testing.T
	dir     string
	key     *ecdsa.PrivateKey
	options build.Options
}

const (
	releaseYAML = `version: 2.15.0
versionMap: versions.yaml
services:
  - {name: web, namespace: web, chart: ./web}
images:
  - {ref: "example.com/team/web:1.0", from: "oci:images:web"}
  - {ref: "example.com/team/migrate:1.0", from: "oci:images:migrate"}
`
	versionsYAML = `apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 9
releases:
  - {version: 2.14.0, kubernetes: 1.33.4}
  - {version: 2.15.0, kubernetes: 1.34.3, from: "2.14.0"}
`
	templateYAML = `apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers: [{name: web, image: "{{ .Values.image }}"}]
{{- if .Release.IsUpgrade }}
---
apiVersion: v1
kind: Pod
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  containers: [{name: migrate, image: "example.com/team/migrate:1.0"}]
{{- end }}
`
)

func newKey(t testing.TB) *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{t: t, dir: t.TempDir(), key: newKey(t)}
	p.write("release.yaml", releaseYAML)
	p.write("versions.yaml", versionsYAML)
	p.write("web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.2.3+build\n")
	p.write("web/values.yaml", "image: example.com/team/web:1.0\nlimits: {cpu: 1, memory: 2}\n")
	p.write("web/templates/pods.yaml", templateYAML)
	p.images("a binary")
	return p
}

func (p *publisher) path(name string) string { return filepath.Join(p.dir, name) }

func (p *publisher) keys() bundle.Keys { return bundle.Keys{p.key.Public()} }

func (p *publisher) write(name, text string) {
	ok(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o750))
	ok(p.t, os.WriteFile(p.path(name), []byte(text), 0o600))
}

func (p *publisher) edit(name, old, replacement string) {
	p.t.Helper()
	text := string(must(os.ReadFile(p.path(name)))(p.t))
	if !strings.Contains(text, old) {
		p.t.Fatalf("%s has no %q", name, old)
	}
	p.write(name, strings.Replace(text, old, replacement, 1))
}

func (p *publisher) images(binary string) {
	p.write("binary", binary)
	platforms := map[string]string{"linux/amd64": p.path("binary"), "linux/arm64": p.path("binary")}
	ok(p.t, ocimage.Write(p.path("images"), ocimage.Spec{Name: "app", Binaries: platforms, Tags: []string{"web", "migrate"}}))
}

// serve puts the publisher's folder on an HTTPS site that its builds trust, and returns the URL.
func (p *publisher) serve() string {
	site := httptest.NewTLSServer(http.FileServer(http.Dir(p.dir)))
	p.t.Cleanup(site.Close)
	p.options.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})
	return site.URL
}

// tryBuild writes the bundle to a file in a folder of its own.
func (p *publisher) tryBuild() (string, error) {
	file := filepath.Join(p.t.TempDir(), "bundle.tar")
	p.options.Key = p.key
	b, err := build.Releases(p.t.Context(), []string{p.path("release.yaml")}, p.options)
	if err != nil {
		return file, err
	}
	_, err = b.WriteFile(p.t.Context(), file, bundle.WriteOptions{})
	return file, errors.Join(err, b.Close())
}

func (p *publisher) build() string {
	p.t.Helper()
	return must(p.tryBuild())(p.t)
}

func contents(t testing.TB, file string) bundle.Contents {
	t.Helper()
	b := must(bundle.Open(t.Context(), file))(t)
	defer func() { _ = b.Close() }()
	return b.Contents()
}

// mirror is a real registry behind a proxy that records writes and can play faults.
type mirror struct {
	bundle.Registry
	t       *testing.T
	storage *testregistry.Registry
	client  *registry.Client

	mu     sync.Mutex
	writes []string
	// fault may answer a request itself, and reports whether it did.
	fault func(http.ResponseWriter, *http.Request) bool
}

func newMirror(t *testing.T) *mirror {
	storage := testregistry.Start(t, testregistry.Options{})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: storage.Host})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return serveMirror(t, storage, proxy)
}

func serveMirror(t *testing.T, storage *testregistry.Registry, next http.Handler) *mirror {
	m := &mirror{t: t, storage: storage}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			m.writes = append(m.writes, r.Method+" "+r.URL.RequestURI())
		}
		fault := m.fault
		m.mu.Unlock()
		if fault == nil || !fault(w, r) {
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	m.Registry = bundle.Registry{Location: server.Listener.Addr().String() + "/platform", PlainHTTP: true}
	m.client = must(registry.New(registry.Options{Location: m.Location, PlainHTTP: true}))(t)
	return m
}

func (m *mirror) play(fault func(http.ResponseWriter, *http.Request) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

// written returns the writes since the last call.
func (m *mirror) written() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	writes := m.writes
	m.writes = nil
	return writes
}

func tryLoad(t testing.TB, o bundle.LoadOptions, files ...string) (*bundle.LoadResult, error) {
	bundles, err := bundle.OpenAll(t.Context(), files...)
	if err != nil {
		return nil, err
	}
	for _, b := range bundles {
		defer func() { _ = b.Close() }()
	}
	return bundle.Load(t.Context(), bundles, o)
}

func (m *mirror) tryLoad(files ...string) error {
	_, err := tryLoad(m.t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}}, files...)
	return err
}

func (m *mirror) load(files ...string) bundle.Transfer {
	m.t.Helper()
	return must(tryLoad(m.t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}}, files...))(m.t).Registries[0]
}

func (m *mirror) open() *bundle.Repository {
	repository := must(bundle.OpenRepository(m.Registry))(m.t)
	m.t.Cleanup(repository.Close)
	return repository
}

// complete does all that a cluster does before it offers release 2.15.0.
func (m *mirror) complete(keys bundle.Keys) error {
	repository := m.open()
	if _, _, err := repository.Map(m.t.Context(), "stable", keys); err != nil {
		return err
	}
	release, _, err := repository.Release(m.t.Context(), "2.15.0", keys)
	if err != nil {
		return err
	}
	return repository.Check(m.t.Context(), release)
}

// stored returns the file in which the registry keeps a blob.
func (m *mirror) stored(d digest.Digest) string {
	return m.storage.BlobFile(d)
}

// retag puts the manifest of one tag under another.
func (m *mirror) retag(path, from, to string) {
	m.t.Helper()
	ok(m.t, m.client.PushManifest(m.t.Context(), path, to, must(m.client.Manifest(m.t.Context(), path, from))(m.t)))
}

func (m *mirror) wantNothingOffered() {
	m.t.Helper()
	releases := must(m.client.Tags(m.t.Context(), "shturval/release"))(m.t)
	maps := must(m.client.Tags(m.t.Context(), "shturval/channel"))(m.t)
	if tags := slices.Concat(releases, maps); len(tags) > 0 {
		m.t.Errorf("the registry has the tags %v, want none", tags)
	}
}
