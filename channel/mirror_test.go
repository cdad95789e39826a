package channel_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

// From 2.13.0, the way to 2.15.0 is through 2.14.1, or else through 2.14.0.
const versionsYAML = `apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 7
releases:
  - {version: 2.12.0, kubernetes: 1.32.3}
  - {version: 2.13.0, kubernetes: 1.32.3, from: "2.12.0"}
  - {version: 2.14.0, kubernetes: 1.33.4, from: "2.13.0"}
  - {version: 2.14.1, kubernetes: 1.33.4, from: ">=2.13.0 <2.14.1"}
  - {version: 2.14.2, kubernetes: 1.33.4, from: ">=2.13.0 <2.14.2", withdrawn: "loses data"}
  - {version: 2.15.0, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.0"}
`

var start = channel.Position{Installed: "2.13.0"}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %q with %q", err, kind, words)
	}
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ok(t, err)
	return key
}

// mirror is a real registry, and the key of the publisher whom the cluster trusts.
type mirror struct {
	*testregistry.Registry
	t   *testing.T
	key *ecdsa.PrivateKey
}

func newMirror(t *testing.T, versions ...string) mirror {
	m := mirror{testregistry.Start(t, testregistry.Options{}), t, newKey(t)}
	for _, version := range versions {
		m.load(version, m.key)
	}
	return m
}

func (m mirror) address() bundle.Registry {
	return bundle.Registry{Location: m.Host + "/platform", PlainHTTP: true}
}

// load builds and loads a release with one chart, which no other release has.
func (m mirror) load(version string, key *ecdsa.PrivateKey) bundle.ReleaseEntry {
	t, dir := m.t, m.t.TempDir()
	ok(t, os.Mkdir(filepath.Join(dir, "web"), 0o750))
	for name, text := range map[string]string{
		"release.yaml":   fmt.Sprintf("version: %s\nversionMap: versions.yaml\nservices: [{name: web, namespace: web, chart: ./web}]\n", version),
		"versions.yaml":  versionsYAML,
		"web/Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: web\nversion: %s\n", version),
	} {
		ok(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	b, err := build.Releases(t.Context(), []string{filepath.Join(dir, "release.yaml")}, build.Options{Key: key})
	ok(t, err)
	defer func() { ok(t, b.Close()) }()
	_, err = bundle.Load(t.Context(), []*bundle.Bundle{b}, bundle.LoadOptions{To: []bundle.Registry{m.address()}})
	ok(t, err)
	return b.Contents().Releases[0]
}

func (m mirror) loadDamaged(version string) {
	ok(m.t, m.DeleteBlob(m.load(version, m.key).Services[0].Chart.Digest))
}

func (m mirror) source() channel.Source {
	repository, err := bundle.OpenRepository(m.address())
	ok(m.t, err)
	m.t.Cleanup(repository.Close)
	return channel.Source{Repository: repository, Channel: "stable", Keys: bundle.Keys{m.key.Public()}}
}

func (m mirror) open() *channel.Catalog {
	m.t.Helper()
	catalog, err := channel.Open(m.t.Context(), m.source())
	ok(m.t, err)
	return catalog
}

func versionsOf(route []channel.Stop) string {
	var versions []string
	for _, stop := range route {
		versions = append(versions, stop.Release.Version)
	}
	return strings.Join(versions, " ")
}
