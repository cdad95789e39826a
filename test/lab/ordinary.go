//go:build e2e && linux

package lab

import (
	"context"
	"path"
	"runtime"
	"strconv"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/ocimage"
	"github.com/shturval-updater/shturval-updater/test/programs"
)

const (
	// ChartRepository is a classic Helm repository on the lab's internet, with the charts "web" and "agent".
	ChartRepository = "https://charts.example.com/stable"
	// OldApp is the version of both charts, and of their images, that the ordinary cluster's nodes can run.
	OldApp = "1.0.0"
	// NewApp is a later version of both.
	NewApp = "2.0.0"
)

// These repeat what the scripts set up.
const (
	// RPMNode is the node whose programs come from rpm packages. The others have debs.
	RPMNode = Nodes
	// Packages is the folder on each node with the repositories "deb" and "rpm".
	Packages = "/var/local/packages"
	// FirstRevision is that of the installed packages.
	FirstRevision = "1.1"
	// LaterRevision is on offer, and holds the same programs.
	LaterRevision = "2.1"
	// ContainerdVersion is newer than the nodes'.
	ContainerdVersion = "1.7.36"
	// RuncVersion is newer than the nodes'.
	RuncVersion = "1.4.5"
)

// StartInternet gives the hub's commands the public registries, dl.k8s.io and ChartRepository, with
// these versions of Kubernetes. helm and crane must be on the hub's PATH.
func (l *Lab) StartInternet(ctx context.Context, kubernetes ...string) error {
	server, err := programs.BuildPackage(ctx, "./test/lab/internet")
	if err != nil {
		return err
	}
	if err := steps(ctx, []string{"build_dns"}, []string{"start_internet", server}); err != nil {
		return err
	}
	for _, version := range kubernetes {
		if err := l.publishKubernetes(ctx, version); err != nil {
			return err
		}
	}
	for _, version := range []string{OldApp, NewApp} {
		if err := l.publishApps(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) publishKubernetes(ctx context.Context, version string) error {
	dir, err := programs.Kubernetes(ctx, version)
	if err != nil {
		return err
	}
	images, err := l.kubeadmImages(ctx, version)
	if err != nil {
		return err
	}
	return steps(ctx, append(pushes(images), []string{"publish_programs", dir, version})...)
}

func (l *Lab) publishApps(ctx context.Context, version string) error {
	app, err := programs.BuildPackage(ctx, "./test/samples/app")
	if err != nil {
		return err
	}
	images := l.appImages(version)
	for _, i := range images {
		spec := ocimage.Spec{Name: path.Base(path.Dir(i.layout)), Programs: map[string]string{"linux/" + runtime.GOARCH: app}, Tags: []string{version}}
		if err := ocimage.Write(i.layout, spec); err != nil {
			return err
		}
	}
	return steps(ctx, append(pushes(images), []string{"publish_chart", "web", version}, []string{"publish_chart", "agent", version})...)
}

func (l *Lab) appImages(version string) []image {
	return []image{
		{"quay.io/example/web:" + version, l.Path("apps", "web", version)},
		{"docker.io/example/agent:" + version, l.Path("apps", "agent", version)},
	}
}

func pushes(images []image) (commands [][]string) {
	for _, i := range images {
		commands = append(commands, []string{"run", "crane", "push", i.layout, i.ref})
	}
	return commands
}

// CreateOrdinaryCluster runs kubeadm, with its default images and CoreDNS, on three new hosts that know
// nothing of the mirror. Packages own their programs, and their images are preloaded. Call StartInternet first.
func (l *Lab) CreateOrdinaryCluster(ctx context.Context, kubernetes string) error {
	dir, err := programs.Kubernetes(ctx, kubernetes)
	if err != nil {
		return err
	}
	images, err := l.kubeadmImages(ctx, kubernetes)
	if err != nil {
		return err
	}
	var commands [][]string
	for _, i := range append(images, l.appImages(OldApp)...) {
		commands = append(commands, []string{"preload", i.ref, i.layout})
	}
	return steps(ctx, append(commands, []string{"ordinary_cluster", dir, kubernetes})...)
}

// Rejoin replaces worker n of the ordinary cluster with a new machine of the same name, on the version
// that the cluster began with. Only containerd's configuration is carried over.
func (l *Lab) Rejoin(ctx context.Context, n int) error {
	return steps(ctx, []string{"rejoin", strconv.Itoa(n)})
}

// Component returns a folder with "runc", or with "containerd", its shim and ctr, built from its Go module.
func (l *Lab) Component(ctx context.Context, name, version string) (string, error) {
	dir, err := script(ctx, "component", name, version)
	return strings.TrimSpace(dir), err
}

// Boots returns the ID of each boot of node n, the first one first.
func (l *Lab) Boots(ctx context.Context, n int) ([]string, error) {
	ids, err := l.RunOnNode(ctx, n, "cat", "/var/log/lab-boots")
	return strings.Fields(ids), err
}

func steps(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if _, err := script(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
