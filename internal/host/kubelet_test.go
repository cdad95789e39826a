//go:build unix

package host

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	oldFlags = `KUBELET_KUBEADM_ARGS="--node-ip=192.0.2.1 --pod-infra-container-image=registry.k8s.io/pause:3.10 --v=2"` + "\n"
	newFlags = `KUBELET_KUBEADM_ARGS="--node-ip=192.0.2.1 --v=2"` + "\n"
	// kubeletUnit has a process for as long as the installed kubelet succeeds.
	kubeletUnit = `case $* in *MainPID*) kubelet && echo 7 || echo 0;; esac`
)

// node is a host in a folder, whose binaries are scripts.
type node struct {
	machine
	kubelet
	task hosttask.Task
	bin  string
}

func script(t *testing.T, file, text string) {
	t.Helper()
	ok(t, os.MkdirAll(filepath.Dir(file), 0o700))
	ok(t, copyBinary(file, strings.NewReader("#!/bin/sh\n"+text)))
}

func contentOf(file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return "no file"
	}
	return string(text)
}

func newNode(t *testing.T, version, newKubelet string) node {
	n := node{machine: machine{Dir: t.TempDir(), Log: io.Discard}, bin: t.TempDir(), task: hosttask.Task{Action: hosttask.Kubelet, Version: version, Programs: digest.FromString("")}}
	n.kubelet = kubelet{binary: filepath.Join(n.bin, "kubelet"), dir: t.TempDir()}
	t.Setenv("PATH", n.bin)
	script(t, n.kubelet.binary, "# old")
	script(t, filepath.Join(n.bin, "systemctl"), kubeletUnit)
	script(t, filepath.Join(n.bin, "journalctl"), `echo 'E0101 run.go:72] "command failed" err="no such cgroup, path: &Config{secret}"'`)
	script(t, filepath.Join(n.staged(n.task.Programs), "kubelet"), newKubelet)
	ok(t, errors.Join(os.WriteFile(n.file(flagsFile), []byte(oldFlags), 0o640), os.WriteFile(n.file(configFile), []byte("old"), 0o600)))
	return n
}

func (n node) configure(context.Context, hosttask.Task) error {
	return errors.Join(os.WriteFile(n.file(configFile), []byte("new"), 0o600), os.WriteFile(n.file(instanceFile), []byte("new"), 0o600))
}

func (n node) expect(t *testing.T, binary, flags, config, instance string) {
	t.Helper()
	for file, want := range map[string]string{
		n.kubelet.binary: "#!/bin/sh\n" + binary, n.file(flagsFile): flags, n.file(configFile): config, n.file(instanceFile): instance,
	} {
		if got := contentOf(file); got != want {
			t.Errorf("%s has %q, want %q", filepath.Base(file), got, want)
		}
	}
	if info, err := os.Stat(n.file(flagsFile)); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the flags have lost their mode: %v, %v", info, err)
	}
	if _, err := os.Stat(n.former(n.task)); err == nil {
		t.Error("the copies are still there")
	}
}

func TestANewKubeletLosesThePauseFlagFrom135On(t *testing.T) {
	for version, flags := range map[string]string{"1.34.3": oldFlags, "1.35.0": newFlags, "1.37.2": newFlags} {
		n := newNode(t, version, "# new")
		ok(t, n.updateKubelet(t.Context(), n.task, n.kubelet, n.configure))
		n.expect(t, "# new", flags, "new", "new")
	}
}

func TestAKubeletThatDoesNotStartIsPutBack(t *testing.T) {
	for _, cutOff := range []bool{false, true} {
		n := newNode(t, "1.37.2", "exit 1")
		if cutOff {
			halfway := func(ctx context.Context, task hosttask.Task) error {
				return errors.Join(n.configure(ctx, task), n.replaceBinaries(ctx, task, n.kubelet), io.ErrUnexpectedEOF)
			}
			if err := n.updateKubelet(t.Context(), n.task, n.kubelet, halfway); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatal(err)
			}
		}
		const want = "the kubelet 1.37.2 does not start: it does not stay up: no such cgroup; the former kubelet was put back with its configuration and flags, and runs again"
		if err := n.updateKubelet(t.Context(), n.task, n.kubelet, n.configure); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		n.expect(t, "# old", oldFlags, "old", "new")
	}
}

func TestAFormerKubeletThatDoesNotStartEitherIsNamed(t *testing.T) {
	n := newNode(t, "1.37.2", "exit 1")
	script(t, n.kubelet.binary, "exit 2")
	if err := n.updateKubelet(t.Context(), n.task, n.kubelet, n.configure); err == nil || !strings.Contains(err.Error(), n.former(n.task)+", has failed too") {
		t.Errorf("got %v", err)
	}
}

func TestABinaryIsRelabelledOnlyWhereSELinuxIsOn(t *testing.T) {
	for enabled, want := range map[string]string{"exit 0": "kubelet\n", "exit 1": "no file"} {
		n := newNode(t, "1.37.2", "# new")
		labelled := filepath.Join(n.Dir, "labelled")
		script(t, filepath.Join(n.bin, "selinuxenabled"), enabled)
		script(t, filepath.Join(n.bin, "restorecon"), `echo "${1##*/}" >>'`+labelled+`'`)
		ok(t, n.updateKubelet(t.Context(), n.task, n.kubelet, n.configure))
		if got := contentOf(labelled); got != want {
			t.Errorf("with %s: restorecon got %q, want %q", enabled, got, want)
		}
	}
}
