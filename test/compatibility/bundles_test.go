package compatibility

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

// load verifies the bundle and the volumes of its delta, and returns a registry that has both.
func load(t *testing.T) (bundle.Registry, bundle.Keys) {
	t.Helper()
	keys, err := bundle.ParseKeys(read(t, "cosign.pub"))
	ok(t, err)
	mirror := bundle.Registry{Location: testregistry.Start(t, testregistry.Options{}).Host + "/platform", PlainHTTP: true}
	for _, f := range []struct{ path, contents string }{{"1.0.0.tar", "1.0.0.json"}, {"volumes", "1.1.0.json"}} {
		b, err := bundle.Open(t.Context(), fixtures+f.path)
		ok(t, err)
		t.Cleanup(func() { ok(t, b.Close()) })
		ok(t, b.Verify(t.Context(), keys, nil))
		wantKept(t, f.path, read(t, f.contents), b.Contents())
		_, err = bundle.Load(t.Context(), []*bundle.Bundle{b}, bundle.LoadOptions{To: []bundle.Registry{mirror}, Keys: keys})
		ok(t, err)
	}
	return mirror, keys
}

func TestBundlesLoadAndReadBack(t *testing.T) {
	mirror, keys := load(t)
	repository, err := bundle.OpenRepository(mirror)
	ok(t, err)
	defer repository.Close()
	catalog, err := channel.Open(t.Context(), channel.Source{Repository: repository, Channel: "stable", Keys: keys, MinRevision: 2})
	ok(t, err)
	route, err := catalog.Route(t.Context(), channel.Position{Installed: "0.9.1"}, "1.1.0")
	ok(t, err)
	if len(route) != 2 {
		t.Fatalf("got the route %v, want 1.0.0 and 1.1.0", route)
	}
	for _, stop := range route {
		var pinned bundle.Contents
		decode(t, stop.Release.Version+".json", &pinned)
		wantKept(t, stop.Release.Version, marshal(t, pinned.Releases[0]), bundle.ReleaseEntry{Digest: stop.Digest, Release: *stop.Release})
		checkCharts(t, repository, stop.Release)
		checkHostFiles(t, repository, stop.Release.Kubernetes)
	}
}

func checkCharts(t *testing.T, repository *bundle.Repository, r *bundle.Release) {
	for _, want := range []bundle.Chart{*r.Updater.Chart, r.NodeConfig.Chart, r.Services[0].Chart, r.Services[1].Chart} {
		archive, err := repository.Chart(t.Context(), want)
		ok(t, err)
		chart, err := helmchart.Unpack(archive)
		ok(t, err)
		if chart.Name() != want.Name || chart.Metadata.Version != want.Version {
			t.Errorf("got the chart %+v, want %+v", chart.Metadata, want)
		}
	}
}

func checkHostFiles(t *testing.T, repository *bundle.Repository, k *bundle.Kubernetes) {
	dir := t.TempDir()
	ok(t, repository.Programs(t.Context(), k.Programs["linux/amd64"], dir))
	ok(t, repository.HostFiles(t.Context(), k.Host.Components[0].Programs["linux/amd64"], dir))
	ok(t, repository.HostFiles(t.Context(), *k.Host.Script, dir))
	for name, want := range map[string]string{
		"kubeadm": "stand-in for kubeadm", "kubelet": "stand-in for kubelet", "kubectl": "stand-in for kubectl", "runc": "stand-in for runc", "host-script": "echo prepared",
	} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Contains(data, []byte(want)) {
			t.Errorf("%s holds %q (%v), want %q in it", name, data, err, want)
		}
	}
}
