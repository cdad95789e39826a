package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// programs is in the order of replacement. The kubelet's version is the proof of an update, so it goes last.
var programs = []string{"kubeadm", "kubectl", "kubelet"}

var (
	execStartPath = regexp.MustCompile(`path=(\S+)`)
	versionText   = regexp.MustCompile(`v\d+\.\d+\.\d+[-+.0-9A-Za-z]*`)
	versionArgs   = map[string][]string{"kubeadm": {"version", "-o", "short"}, "kubectl": {"version", "--client"}, "kubelet": {"--version"}}
)

// apply changes the host. Each of its steps is safe to repeat.
func (h Host) apply(ctx context.Context, t Task) error {
	kubelet, err := kubeletPath(ctx)
	if err != nil {
		return err
	}
	// kubeadm looks for the kubelet on PATH, and kubeadm and kubectl are most likely beside it.
	if err := os.Setenv("PATH", filepath.Dir(kubelet)+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	if err := h.run(ctx, filepath.Join(h.staged(t), "kubeadm"), kubeadmArgs(t)...); err != nil || t.Action != Kubelet {
		return err
	}
	for _, name := range programs {
		if err := h.replace(ctx, t, name); err != nil {
			return fmt.Errorf("replace %s: %w", name, err)
		}
	}
	if err := h.run(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	return h.run(ctx, "systemctl", "restart", "kubelet.service")
}

func kubeadmArgs(t Task) []string {
	args := []string{"upgrade", "node"}
	switch {
	case t.Action == Kubelet:
		// On a control plane this also finishes the add-ons, should an earlier run have stopped short of them.
		args = append(args, "--skip-phases=control-plane")
	case t.First && strings.Contains(t.Version, "-"):
		args = []string{"upgrade", "apply", "v" + t.Version, "--yes", "--allow-experimental-upgrades"}
	case t.First:
		args = []string{"upgrade", "apply", "v" + t.Version, "--yes"}
	}
	if t.PatchesDir != "" {
		args = append(args, "--patches="+t.PatchesDir)
	}
	if len(t.IgnorePreflightErrors) > 0 {
		args = append(args, "--ignore-preflight-errors="+strings.Join(t.IgnorePreflightErrors, ","))
	}
	return args
}

// replace puts a staged program in the place of the host's own, unless the host has none or a newer one.
func (h Host) replace(ctx context.Context, t Task, name string) error {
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
	// A program that cannot tell its version is broken, and is replaced too.
	if have, err := programVersion(ctx, installed); err == nil && have.GreaterThan(target) {
		return nil
	}
	staged, err := os.Open(filepath.Join(h.staged(t), name))
	if err != nil {
		return err
	}
	defer func() { _ = staged.Close() }()
	return copyProgram(installed, staged)
}

// kubeletPath finds the program that the kubelet's unit runs.
func kubeletPath(ctx context.Context) (string, error) {
	start, err := unitProperty(ctx, "kubelet.service", "ExecStart")
	if err != nil {
		return "", err
	}
	m := execStartPath.FindStringSubmatch(start)
	if m == nil {
		return "", errors.New("the host has no kubelet.service; the updater needs systemd to run the kubelet")
	}
	if filepath.Base(m[1]) != "kubelet" {
		return "", fmt.Errorf("kubelet.service runs %s; the updater needs it to run the kubelet program itself", m[1])
	}
	return m[1], nil
}

func programVersion(ctx context.Context, path string) (*version.Version, error) {
	answer, err := ask(ctx, path, versionArgs[filepath.Base(path)]...)
	if err != nil {
		return nil, err
	}
	return version.ParseSemantic(versionText.FindString(answer))
}
