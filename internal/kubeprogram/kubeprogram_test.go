package kubeprogram_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/kubeprogram"
	"github.com/shturval-updater/shturval-updater/test/programs"
)

func TestCheck(t *testing.T) {
	for _, version := range []string{"1.33.4", "1.34.3"} {
		dir, err := programs.Kubernetes(t.Context(), version)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			path := filepath.Join(dir, name)
			if err := kubeprogram.Check(path, runtime.GOARCH, version); err != nil {
				t.Error(err)
			}
			refused(t, kubeprogram.Check(path, runtime.GOARCH, "1.34.30"), "is version "+version)
			refused(t, kubeprogram.Check(path, "s390x", version), "is built for "+runtime.GOARCH)
		}
		misnamed := filepath.Join(t.TempDir(), "kubelet")
		if err := os.Symlink(filepath.Join(dir, "kubeadm"), misnamed); err != nil {
			t.Fatal(err)
		}
		refused(t, kubeprogram.Check(misnamed, runtime.GOARCH, version), "is really kubeadm")
	}
	refused(t, kubeprogram.Check(os.Args[0], runtime.GOARCH, "1.34.3"), "cannot tell the Kubernetes version")
	refused(t, kubeprogram.Check("kubeprogram.go", runtime.GOARCH, "1.34.3"), "not a Linux program")
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
