// Package binaries gives tests the real binaries that they run: Kubernetes, etcd and client tools
// at pinned versions, fetched once into the user's cache, and this project's own commands.
package binaries

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/shturval-updater/shturval-updater/test/cache"
)

// Kubernetes returns a folder with kube-apiserver, kube-controller-manager, kube-scheduler,
// kube-proxy, kubeadm, kubelet and kubectl of a version such as "1.33.4".
// One that is compiled takes a quarter of an hour the first time.
func Kubernetes(ctx context.Context, version string) (string, error) {
	return fetch(ctx, kubernetes(version, runtime.GOARCH))
}

// Tool returns the path of "etcd", "helm", "cosign", "crane" or "promtool".
func Tool(ctx context.Context, name string) (string, error) {
	s, err := tool(name, runtime.GOARCH)
	if err != nil {
		return "", err
	}
	dir, err := fetch(ctx, s)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name), nil
}

func fetch(ctx context.Context, s source) (string, error) {
	dir, err := cache.Path(filepath.Join("programs", s.name+"-"+s.version+"-"+runtime.GOARCH))
	if err != nil {
		return "", err
	}
	err = cache.Fill(ctx, dir, func(partial string) error {
		fmt.Fprintf(os.Stderr, "Fetching %s %s into %s\n", s.name, s.version, dir)
		if s.compiled {
			return compileKubernetes(ctx, s, partial)
		} else if micromamba, err := exec.LookPath("micromamba"); err == nil && s.packages != nil {
			return fromConda(ctx, micromamba, s, partial)
		} else if s.debian != "" && aptHas(ctx, s) {
			return fromDebian(ctx, s, partial)
		}
		return fromReleases(ctx, s, partial)
	})
	if err != nil {
		return "", fmt.Errorf("fetch %s %s: %w", s.name, s.version, err)
	}
	return dir, nil
}

// fromConda keeps only the binaries of the environment, as they need none of its libraries.
func fromConda(ctx context.Context, micromamba string, s source, dir string) error {
	prefix := filepath.Join(dir, "environment")
	args := []string{"create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	for _, name := range s.packages {
		args = append(args, name+"=="+s.version)
	}
	if out, err := exec.CommandContext(ctx, micromamba, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w (without it on PATH, the project's own download is used)\n%s", err, out)
	}
	for _, d := range s.downloads {
		if err := os.Rename(filepath.Join(prefix, "bin", d.binary), filepath.Join(dir, d.binary)); err != nil {
			return err
		}
	}
	return os.RemoveAll(prefix)
}

func aptHas(ctx context.Context, s source) bool {
	out, err := exec.CommandContext(ctx, "apt-cache", "policy", s.debian).Output()
	return err == nil && strings.Contains(string(out), ": "+s.version+"+")
}

// fromDebian installs nothing, so it needs no root and starts no service.
func fromDebian(ctx context.Context, s source, dir string) error {
	cmd := exec.CommandContext(ctx, "sh", "-ec", `apt-get download -qq "$1"; dpkg-deb -x ./*.deb root; mv "root/usr/bin/$2" .; rm -r root ./*.deb`, "sh", s.debian, s.name)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("unpack Debian's %s: %w\n%s", s.debian, err, out)
	}
	return nil
}
