//go:build e2e && linux

package lab

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

// Component is a project that build.sh compiles from its Go module.
type Component struct{ Name, Version string }

var (
	// Containerd comes with its shim and ctr. It is a major version ahead of Debian's.
	Containerd = Component{"containerd", "2.3.8"}
	// Runc is newer than the nodes'.
	Runc = Component{"runc", "1.4.5"}

	coreDNS = Component{"coredns", "1.13.2"}
)

// etcdOf returns what an image with a tag such as 3.6.8-0 holds: etcd and etcdutl.
func etcdOf(tag string) Component {
	version, _, _ := strings.Cut(tag, "-")
	return Component{"etcd", version}
}

// Binaries returns the folder with the component's binaries, which it builds the first time.
func (c Component) Binaries(ctx context.Context) (string, error) {
	dir, err := script(ctx, Prepared, "component", c.Name, c.Version)
	return strings.TrimSpace(dir), err
}

// DebianBinaries returns the folder with the binaries that a node begins with, such as containerd 1.6.
func DebianBinaries(ctx context.Context) (string, error) {
	dir, err := script(ctx, Prepared, "debian_binaries")
	return strings.TrimSpace(dir), err
}

const (
	appPackage      = "./test/samples/app"
	operatorPackage = "./test/lab/operator"
	internetPackage = "./test/lab/internet"
)

// Prepare builds what a lab with these versions of Kubernetes would otherwise build when it first needs it.
func Prepare(ctx context.Context, kubernetes []string) error {
	// A second line of work fills the time that the first spends on downloads and links.
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return prepareParts(both, kubernetes) })
	group.Go(func() error {
		for _, version := range kubernetes {
			if _, err := binaries.Kubernetes(both, version); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func prepareParts(ctx context.Context, kubernetes []string) error {
	if _, err := script(ctx, Prepared, "build"); err != nil {
		return err
	}
	for _, pkg := range []string{"./cmd/stm", "./cmd/updater", appPackage, operatorPackage, internetPackage} {
		if _, err := binaries.BuildPackage(ctx, pkg); err != nil {
			return err
		}
	}
	for _, c := range []Component{Containerd, Runc, coreDNS} {
		if _, err := c.Binaries(ctx); err != nil {
			return err
		}
	}
	for _, version := range kubernetes {
		if _, err := kubeadmImages(ctx, version); err != nil {
			return err
		}
	}
	return nil
}
