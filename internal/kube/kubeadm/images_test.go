package kubeadm

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

const header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func askKubeadm(t *testing.T, config string) []string {
	dir, err := binaries.Kubernetes(t.Context(), "1.34.3")
	ok(t, err)
	file := filepath.Join(t.TempDir(), "config.yaml")
	ok(t, os.WriteFile(file, []byte(header+config), 0o600))
	out, err := exec.CommandContext(t.Context(), filepath.Join(dir, "kubeadm"), "config", "images", "list", "--config", file).Output()
	ok(t, err)
	return strings.Fields(string(out))
}

func TestImagesAreThoseThatKubeadmNames(t *testing.T) {
	release := &bundle.Kubernetes{}
	for _, ref := range askKubeadm(t, "") {
		name, tag, _ := strings.Cut(path.Base(ref), ":")
		release.Images = append(release.Images, bundle.Image{Artifact: bundle.Artifact{Path: name, Tag: tag}})
	}
	refs := func(text string, n Node) (refs []string) {
		var config Config
		ok(t, yaml.Unmarshal([]byte(header+text), &config))
		for _, image := range config.Images(release, n) {
			refs = append(refs, image.Ref)
		}
		return refs
	}
	for _, config := range []string{
		"",
		"imageRepository: mirror:5000/platform",
		"imageRepository: mirror/platform\ndns: {imageRepository: registry.k8s.io}",
		"dns: {imageRepository: mirror/dns}\netcd: {local: {imageRepository: mirror/store}}",
		"dns: {disabled: true}\nproxy: {disabled: true}",
		"etcd: {external: {endpoints: ['https://127.0.0.1:2379']}}",
		"dns: {imageTag: pinned}\netcd: {local: {imageTag: pinned}}",
	} {
		want := slices.DeleteFunc(askKubeadm(t, config), func(ref string) bool { return strings.HasSuffix(ref, ":pinned") })
		if got := refs(config, Node{ControlPlane: true}); !slices.Equal(got, want) {
			t.Errorf("with %q:\n got %v\nwant %v", config, got, want)
		}
	}
	want := []string{"mirror/kube-proxy:v1.34.3", "mirror/coredns:v1.12.1", "mirror/pause:3.10.1"}
	if got := refs("imageRepository: mirror", Node{}); !slices.Equal(got, want) {
		t.Errorf("a worker gets %v, want %v", got, want)
	}
}
