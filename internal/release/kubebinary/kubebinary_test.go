package kubebinary_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

func TestCheck(t *testing.T) {
	for _, version := range []string{"1.33.4", "1.34.3"} {
		dir, err := binaries.Kubernetes(t.Context(), version)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			path := filepath.Join(dir, name)
			if err := kubebinary.Check(path, name, runtime.GOARCH, version); err != nil {
				t.Error(err)
			}
			refused(t, kubebinary.Check(path, name, runtime.GOARCH, "1.34.30"), "is version "+version)
			refused(t, kubebinary.Check(path, name, "s390x", version), "is built for "+runtime.GOARCH)
		}
		refused(t, kubebinary.Check(filepath.Join(dir, "kubeadm"), "kubelet", runtime.GOARCH, version), "is really kubeadm")
	}
	refused(t, kubebinary.Check(os.Args[0], "kubelet", runtime.GOARCH, "1.34.3"), "cannot tell the Kubernetes version")
	refused(t, kubebinary.Check("kubebinary.go", "kubelet", runtime.GOARCH, "1.34.3"), "not a Linux binary")
	refused(t, kubebinary.Check("absent", "kubelet", runtime.GOARCH, "1.34.3"), "kubelet is missing")
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
