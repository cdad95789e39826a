package bundle_test

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	oras "oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
)

func serveBundles(t *testing.T, damage func(error), paths ...string) (*mirror, error) {
	bundles := must(bundle.OpenAll(t.Context(), paths...))(t)
	for _, b := range bundles {
		t.Cleanup(func() { _ = b.Close() })
	}
	layout, err := bundle.LayOut(t.Context(), bundles, "here", nil)
	if err != nil {
		return nil, err
	}
	return serveMirror(t, nil, must(server.OpenBundles(layout, "platform", server.Options{}, damage))(t)), nil
}

// listing has each repository's tags with their digests. Small pages make it follow links.
func (m *mirror) listing() map[string]digest.Digest {
	host, _, _ := strings.Cut(m.Location, "/")
	catalog := must(remote.NewRegistry(host))(m.t)
	catalog.PlainHTTP, catalog.RepositoryListPageSize, catalog.TagListPageSize = true, 2, 2
	all := map[string]digest.Digest{}
	for _, name := range must(oras.Repositories(m.t.Context(), catalog))(m.t) {
		repository := must(catalog.Repository(m.t.Context(), name))(m.t)
		for _, tag := range must(oras.Tags(m.t.Context(), repository))(m.t) {
			all[name+":"+tag] = must(repository.Resolve(m.t.Context(), tag))(m.t).Digest
		}
	}
	return all
}

func TestBundlesAreServedAsALoadLaysThemOut(t *testing.T) {
	t.Parallel()
	o, folder := newOrigin(t, 100_000), t.TempDir()
	o.edit("release.yaml", "version: 2.15.0", "version: 2.14.0")
	o.edit("web/values.yaml", "cpu: 1", "cpu: 3")
	base, keys := o.build(), o.keys()
	o.load(base)
	must(must(o.open("2.15.0", "2.14.0"))(t).WriteFile(t.Context(), filepath.Join(folder, "delta.tar"), bundle.WriteOptions{Split: 8192}))(t)
	_, err := serveBundles(t, nil, folder)
	wantError(t, err, bundle.ErrIncomplete, "leaves out what release 2.14.0 has")

	o.key = newKey(t)
	paths, loaded := []string{folder, base, o.build()}, newMirror(t)
	served := must(serveBundles(t, func(err error) { t.Error(err) }, paths...))(t)
	loaded.load(paths...)
	if got, want := served.listing(), loaded.listing(); len(want) < 10 || !maps.Equal(got, want) {
		t.Errorf("served\n%v\nand loaded\n%v", got, want)
	}
	ok(t, served.complete(keys))
	must(served.open().ReleaseAt(t.Context(), contents(t, base).Releases[0].Digest, o.keys()))(t)
	copied := must(bundle.Download(t.Context(), "2.15.0", bundle.DownloadOptions{From: served.Registry, Keys: keys}))(t)
	must(copied.WriteFile(t.Context(), tempFile(t), bundle.WriteOptions{}))(t)
	wantError(t, served.tryLoad(newPublisher(t).build()), nil, "already has a different")
	wantError(t, served.client.DeleteManifest(t.Context(), "shturval/release", contents(t, base).Releases[0].Digest), nil, "read-only")
}

func TestADamagedBundleIsNeverServedWhole(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	p.images(noise(1, 600_000))
	file := p.build()
	layer, content := largest(t, file)
	data := read(t, file)
	data[blobOffsets(t, data)[layer]+1000] ^= 1
	ok(t, os.WriteFile(file, data, 0o600))
	told := make(chan error, 1)
	served := must(serveBundles(t, func(err error) { told <- err }, file))(t)
	resp := must(http.Get("http://" + strings.Replace(served.Location, "/", "/v2/", 1) + "/team/web/blobs/" + layer.String()))(t) //nolint:bodyclose // See below.
	got, err := io.ReadAll(resp.Body)
	if ok(t, resp.Body.Close()); err == nil || len(got) == len(content) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	wantError(t, <-told, nil, file, "damaged")
}
