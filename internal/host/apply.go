package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
)

// nodeBinaries is in the order of replacement. The kubelet's version is the proof of an update, so it goes last.
var nodeBinaries = []string{"kubeadm", "kubectl", "kubelet"}

var (
	execStartPath = regexp.MustCompile(`path=(\S+)`)
	versionText   = regexp.MustCompile(`v\d+\.\d+\.\d+[-+.0-9A-Za-z]*`)
	versionArgs   = map[string][]string{"kubeadm": {"version", "-o", "short"}, "kubectl": {"version", "--client"}, "kubelet": {"--version"}}
)

// apply changes the host. Each of its steps is safe to repeat.
func (h machine) apply(ctx context.Context, t hosttask.Task) error {
	k, err := findKubelet(ctx)
	if err != nil {
		return err
	}
	// These are looked for on systemd's PATH, where containerd finds runc.
	for _, c := range t.Components {
		if err := h.installComponent(ctx, c); err != nil {
			return fmt.Errorf("install %s %s: %w", c.Name, c.Version, err)
		}
	}
	// kubeadm looks for the kubelet on PATH, and kubeadm and kubectl are most likely beside it.
	if err := os.Setenv("PATH", filepath.Dir(k.binary)+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	if t.Action != hosttask.Kubelet {
		// On a control plane, this run already writes the kubelet's files.
		if err := h.keepFormer(t, k); err != nil {
			return err
		}
		return h.runKubeadm(ctx, t)
	}
	if err := h.runScript(ctx, t); err != nil || t.KeepKubelet {
		return err
	}
	return h.updateKubelet(ctx, t, k, h.runKubeadm)
}

// runScript comes before the kubelet, whose version is the proof that the whole task is done.
func (h machine) runScript(ctx context.Context, t hosttask.Task) error {
	if t.Script == "" {
		return nil
	}
	// A script may upgrade the host's packages, and must not swap these meanwhile.
	for _, name := range nodeBinaries {
		if installed, err := exec.LookPath(name); err == nil {
			if err := h.guard(ctx, installed); err != nil {
				return err
			}
		}
	}
	script := exec.CommandContext(ctx, filepath.Join(h.staged(t.Script), names.HostScript))
	script.Env = append(os.Environ(), "NODE_NAME="+t.Node, "RELEASE_VERSION="+t.Release, "KUBERNETES_VERSION="+t.Version)
	if err := h.runCommand(script); err != nil {
		return errors.New(redact.Secrets(err.Error()))
	}
	return nil
}

// replace puts a staged binary in the place of the host's own, unless the host has none or a newer one.
func (h machine) replace(ctx context.Context, t hosttask.Task, name string) error {
	installed, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	target, err := version.ParseSemantic(t.Version)
	if err != nil {
		return err
	}
	// A binary that cannot tell its version is broken, and is replaced too.
	if have, err := binaryVersion(ctx, installed); err == nil && have.GreaterThan(target) {
		return nil
	}
	return h.install(ctx, filepath.Join(h.staged(t.Programs), name), installed)
}

// findKubelet finds the binary that the kubelet's unit runs.
func findKubelet(ctx context.Context) (kubelet, error) {
	binary, err := unitBinary(ctx, "kubelet")
	switch {
	case err != nil:
		return kubelet{}, err
	case binary == "":
		return kubelet{}, errors.New("the host has no kubelet.service; the updater needs systemd to run the kubelet")
	case filepath.Base(binary) != "kubelet":
		return kubelet{}, fmt.Errorf("kubelet.service runs %s; the updater needs it to run the kubelet binary itself", binary)
	}
	return kubelet{binary: binary, dir: kubeadmKubeletDir}, nil
}

// unitBinary returns what a service starts, or "" if the host has no such service.
func unitBinary(ctx context.Context, service string) (string, error) {
	start, err := UnitProperty(ctx, service+".service", "ExecStart")
	if m := execStartPath.FindStringSubmatch(start); m != nil {
		return m[1], nil
	}
	return "", err
}

func binaryVersion(ctx context.Context, path string) (*version.Version, error) {
	answer, err := Ask(ctx, path, versionArgs[filepath.Base(path)]...)
	if err != nil {
		return nil, err
	}
	return version.ParseSemantic(versionText.FindString(answer))
}
