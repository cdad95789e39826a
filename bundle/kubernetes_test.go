package bundle_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

const platform = "linux/" + runtime.GOARCH

const proxyImage = `{ref: "example.com/kube-proxy:v1.34.3", from: "oci:images:web"}`

func realBinaries(t *testing.T, version string) string {
	return must(binaries.Kubernetes(t.Context(), version))(t)
}

func standIns(t *testing.T, version string) string {
	return must(binaries.StandIns(t.Context(), version))(t)
}

func withKubernetes(t *testing.T, dir, images string) *publisher {
	p := newPublisher(t)
	p.edit("release.yaml", "services:", fmt.Sprintf("kubernetes: {version: 1.34.3, programs: {%s: %q}, images: [%s]}\nservices:", platform, dir, images))
	return p
}

func TestBuildRefusesWhatKubeadmCannotUse(t *testing.T) {
	t.Parallel()
	_, err := withKubernetes(t, realBinaries(t, "1.33.4"), "").tryBuild()
	wantError(t, err, nil, "kubeadm is version 1.33.4, but the release is for Kubernetes 1.34.3")
	_, err = withKubernetes(t, realBinaries(t, "1.34.3"), `{ref: "example.com/kube-proxy:v1.33.4", from: "oci:images:web"}`).tryBuild()
	wantError(t, err, nil, "kubeadm will pull kube-proxy:v1.34.3")
	p := withKubernetes(t, realBinaries(t, "1.34.3"), proxyImage)
	p.edit("release.yaml", platform, "linux/s390x")
	_, err = p.tryBuild()
	wantError(t, err, nil, "kubeadm is built for "+runtime.GOARCH+", not for s390x")
}

func TestBinariesAreDownloadedAndChecked(t *testing.T) {
	t.Parallel()
	originals, older := standIns(t, "1.34.3"), standIns(t, "1.33.4")
	p := withKubernetes(t, originals, proxyImage)
	want := contents(t, p.build()).Releases[0].Digest
	for folder, source := range map[string]string{"good": originals, "altered": originals, "older": older} {
		for name, suffix := range map[string]string{"kubeadm": "", "kubelet": "\n", "kubectl": "  kubectl\n"} {
			p.write(folder+"/"+name+".sha256", fileDigest(t, filepath.Join(source, name)).Encoded()+suffix)
			ok(t, os.Symlink(filepath.Join(source, name), p.path(folder+"/"+name)))
		}
	}
	p.write("altered/kubeadm.sha256", digest.FromString("other").Encoded())
	p.write("unsummed/kubeadm", "a binary")
	p.write("empty/kubeadm", "a binary")
	p.write("empty/kubeadm.sha256", "")
	p.write("gone/kubeadm.sha256", digest.FromString("other").Encoded())
	site := p.serve()
	release := string(must(os.ReadFile(p.path("release.yaml")))(t))
	buildFrom := func(folder string) (string, error) {
		p.write("release.yaml", strings.Replace(release, originals, site+"/"+folder+"?token=s3cret", 1))
		return p.tryBuild()
	}

	if got := contents(t, must(buildFrom("good"))(t)).Releases[0].Digest; got != want {
		t.Errorf("the release is %s with downloaded binaries, and %s with local ones", got, want)
	}
	for folder, words := range map[string]string{
		"altered":  "kubeadm does not match kubeadm.sha256",
		"empty":    "kubeadm does not match kubeadm.sha256",
		"unsummed": "kubeadm.sha256: the server answered 404",
		"gone":     "kubeadm: the server answered 404",
		"older":    "kubeadm is version 1.33.4",
	} {
		_, err := buildFrom(folder)
		wantError(t, err, nil, site+"/"+folder, words)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the token is in %q", err)
		}
	}
}

// standInForKubeadmImages keeps a build from going to registry.k8s.io. The list stays kubeadm's own.
func (p *publisher) standInForKubeadmImages() {
	kubeadm := filepath.Join(realBinaries(p.t, "1.34.3"), "kubeadm")
	for _, ref := range must(kubebinary.Images(kubeadm, "1.34.3"))(p.t) {
		p.edit("release.yaml", "\nimages:\n", fmt.Sprintf("\nimages:\n  - {ref: %q, from: \"oci:images:web\"}\n", ref))
	}
}

func TestKubernetesReachesANode(t *testing.T) {
	if testing.Short() {
		t.Skip("it packs the real binaries")
	}
	t.Parallel()
	originals := realBinaries(t, "1.34.3")
	p, m, ctx := withKubernetes(t, originals, ""), newMirror(t), t.Context()
	p.standInForKubeadmImages()
	file := p.build()
	m.load(file)
	ok(t, m.complete(p.keys()))
	kubernetes := contents(t, file).Releases[0].Kubernetes
	var paths []string
	for _, image := range kubernetes.Images {
		paths = append(paths, image.Path)
	}
	if got, want := strings.Join(paths, " "), "kube-apiserver kube-controller-manager kube-scheduler kube-proxy coredns pause etcd"; got != want {
		t.Errorf("kubeadm's images are at %s, want %s", got, want)
	}

	artifact, dir := bundle.Artifact{Path: kubernetes.Programs[platform].Path, Digest: kubernetes.Programs[platform].Digest}, filepath.Join(t.TempDir(), "new")
	ok(t, m.open().Programs(ctx, artifact, dir))
	if entries := must(os.ReadDir(dir))(t); len(entries) != 3 {
		t.Errorf("the folder holds %v", entries)
	}
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		got := filepath.Join(dir, name)
		if fileDigest(t, got) != fileDigest(t, filepath.Join(originals, name)) || must(os.Stat(got))(t).Mode() != 0o755 {
			t.Errorf("%s differs from the original, or is not executable", name)
		}
	}

	t.Run("a binary that the registry has damaged never appears", func(t *testing.T) {
		layer := must(oci.ParseLinks(must(m.client.Manifest(ctx, artifact.Path, artifact.Digest.String()))(t)))(t).Layers[1]
		stored := must(os.OpenFile(m.stored(layer.Digest), os.O_WRONLY, 0))(t)
		defer func() { _ = stored.Close() }()
		// The time in the gzip header: the file still unpacks, and only the digest tells.
		must(stored.WriteAt([]byte{1}, 4))(t)
		dir := t.TempDir()
		wantError(t, m.open().Programs(ctx, artifact, dir), bundle.ErrIncomplete, "kubelet", layer.Digest.String())
		if left := must(filepath.Glob(dir + "/*kubelet*"))(t); len(left) > 0 {
			t.Errorf("found %v", left)
		}
	})

	t.Run("a tag that kubeadm pulls must be the release's", func(t *testing.T) {
		proxy := kubernetes.Images[3]
		child := must(oci.ParseLinks(must(m.client.Manifest(ctx, proxy.Path, proxy.Tag))(t)))(t).Manifests[0]
		m.retag(proxy.Path, child.Digest.String(), proxy.Tag)
		wantError(t, m.complete(p.keys()), bundle.ErrIncomplete, "kube-proxy:v1.34.3", child.Digest.String())
		wantError(t, m.tryLoad(file), nil, "kube-proxy:v1.34.3 by tag", child.Digest.String(), "remove the tag")
	})
}

func fileDigest(t *testing.T, path string) digest.Digest {
	file := must(os.Open(path))(t)
	defer func() { _ = file.Close() }()
	return must(digest.FromReader(file))(t)
}
