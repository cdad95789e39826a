package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

const controlPlaneDir = "control-plane"

// Bin returns the folder that holds stm, kubectl and helm.
func (s *Sandbox) Bin() string {
	return s.path("bin")
}

func (s *Sandbox) linkPrograms(ctx context.Context) error {
	// This kubectl is within one minor of the API server, before the update and after.
	kubernetes, kubernetesErr := binaries.Kubernetes(ctx, binaries.Sandbox.Last())
	helm, helmErr := binaries.Tool(ctx, "helm")
	if err := errors.Join(kubernetesErr, helmErr, os.MkdirAll(s.Bin(), 0o750)); err != nil {
		return err
	}
	link := func(binary string) error { return os.Symlink(binary, filepath.Join(s.Bin(), filepath.Base(binary))) }
	if err := errors.Join(link(helm), link(filepath.Join(kubernetes, "kubectl"))); err != nil || s.opts.Bare {
		return err
	}
	stm, err := binaries.Build(ctx, "stm")
	if err != nil {
		return err
	}
	return link(stm)
}

// Command prepares "stm", "kubectl", "helm" or any other binary. Its environment points to the sandbox
// and holds the mirror's login, and nothing of the user's but PATH and what describes the terminal.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(s.Bin(), name)); err == nil {
		name = path
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = []string{
		"HOME=" + s.Dir,
		"PATH=" + s.Bin() + string(os.PathListSeparator) + os.Getenv("PATH"),
		"KUBECONFIG=" + s.path(controlPlaneDir+"/kubeconfig"),
		"GOGC=400",
		"MIRROR=" + s.Mirror,
		"DOCKER_CONFIG=" + s.Dir,
		"HELM_REGISTRY_CONFIG=" + s.path(dockerConfigFile),
	}
	for _, name := range []string{"TERM", "NO_COLOR", "LANG", "TMPDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// Run runs a Command and returns its standard output. An error holds its standard error,
// and wraps the *exec.ExitError.
func (s *Sandbox) Run(ctx context.Context, name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := s.Command(ctx, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}
