package kubebinary_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

func TestImagesAreThoseThatKubeadmLists(t *testing.T) {
	for _, version := range binaries.Tried() {
		dir, err := binaries.Kubernetes(t.Context(), version)
		if err != nil {
			t.Fatal(err)
		}
		kubeadm := filepath.Join(dir, "kubeadm")
		want, err := exec.CommandContext(t.Context(), kubeadm, "config", "images", "list", "--kubernetes-version=v"+version).Output()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := kubebinary.Images(kubeadm, version); err != nil || !slices.Equal(got, strings.Fields(string(want))) {
			t.Errorf("kubeadm %s: got %v, %v, want\n%s", version, got, err, want)
		}
		_, err = kubebinary.Images(filepath.Join(dir, "kubectl"), version)
		refused(t, err, "list of components")
	}
	_, err := kubebinary.Images("images.go", "1.34.3")
	refused(t, err, "not a Linux binary")
}

// compile builds testdata/kubeadm, stripped, with one piece of text replaced.
func compile(t *testing.T, architecture, old, replacement string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/kubeadm")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"images/images.go", "constants/constants.go"} {
		path := filepath.Join(dir, "cmd/kubeadm/app", name)
		text, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", "kubeadm", "./cmd/kubeadm")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=linux", "GOARCH="+architecture, "CGO_ENABLED=0", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "kubeadm")
}

func TestImagesOfAFutureVersionOnBothArchitectures(t *testing.T) {
	want := []string{"registry.k8s.io/kube-proxy:v1.50.0", "registry.k8s.io/coredns/coredns:v1.20.10", "registry.k8s.io/pause:4.1", "registry.k8s.io/etcd:3.10.1-0"}
	for _, architecture := range []string{"amd64", "arm64"} {
		got, err := kubebinary.Images(compile(t, architecture, "", ""), "1.50.0")
		if err != nil || !slices.Equal(got[3:], want) {
			t.Errorf("%s: got %v, %v", architecture, got, err)
		}
	}
}

func TestImagesRefusesToGuess(t *testing.T) {
	for _, tt := range []struct{ name, old, replacement, want string }{
		{"a new function for an image", "GetDNSImage", "GetResolverImage", "GetResolverImage"},
		{"a new component", "GetDNSImage(dnsTag),", `GetDNSImage(dnsTag), GetKubernetesImage("kube-new", version),`, "list of components"},
		{"a component is gone", `GetKubernetesImage("kube-proxy", version),`, "", "list of components"},
		{"a tag of another form", `"v1.20.10"`, `"v1.20.10-eks"`, "0 tags for CoreDNS"},
		{"two tags", `"pause", constants.Pause`, `"pause", constants.Pause, "4.2"`, "2 tags for pause"},
		{"the table has a newer etcd", `50: "3.10.1-0"`, `50: "3.10.1-0", 51: "3.11.0-0"`, "not the newest"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := kubebinary.Images(compile(t, "amd64", tt.old, tt.replacement), "1.50.0")
			refused(t, err, tt.want)
		})
	}
}
