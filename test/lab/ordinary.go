//go:build e2e && linux

package lab

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

const (
	// ChartRepository is a classic Helm repository on the lab's internet, with the charts "web", "agent", "store" and "coredns".
	ChartRepository = "https://charts.example.com/stable"
	// OldApp is the version of the charts whose images the ordinary cluster's nodes have.
	OldApp = "1.0.0"
	// NewApp is a later version of all but "coredns".
	NewApp = "2.0.0"
	// OldOperand is what the operator of "store" starts in OldApp.
	OldOperand = "quay.io/example/store-server:7.1"
	// NewOperand is what it starts in NewApp. Nothing else comes from that registry.
	NewOperand = "ghcr.io/example/store-server:8.0"
	// NewOperandList is where the project of "store" lists NewOperand.
	NewOperandList = "https://charts.example.com/store/" + NewApp + "/images.txt"
)

// OwnCoreDNS is the image of the chart "coredns".
var OwnCoreDNS = "docker.io/coredns/coredns:" + coreDNS.Version

// These repeat what the scripts set up.
const (
	// RPMNode is the node whose binaries come from rpm packages. The others have debs.
	RPMNode = Nodes
	// Containerd2Node begins with Containerd. The others have Debian's.
	Containerd2Node = Nodes
	// Packages is the folder on each node with the repositories "deb" and "rpm".
	Packages = "/var/local/packages"
	// FirstRevision is that of the installed packages.
	FirstRevision = "1.1"
	// LaterRevision is on offer, and holds the same binaries.
	LaterRevision = "2.1"
)

// StartInternet gives the hub's commands the public registries, dl.k8s.io and ChartRepository, with
// these versions of Kubernetes. helm and crane must be on the hub's PATH.
func (l *Lab) StartInternet(ctx context.Context, kubernetes ...string) error {
	server, err := binaries.BuildPackage(ctx, internetPackage)
	if err != nil {
		return err
	}
	if err := l.steps(ctx, []string{"start_internet", server}, []string{"publish_file", NewOperandList, NewOperand}); err != nil {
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
	return l.publishCoreDNS(ctx)
}

func (l *Lab) publishKubernetes(ctx context.Context, version string) error {
	dir, err := binaries.Kubernetes(ctx, version)
	if err != nil {
		return err
	}
	images, err := kubeadmImages(ctx, version)
	if err != nil {
		return err
	}
	return l.steps(ctx, append(pushes(images), []string{"publish_binaries", dir, version})...)
}

func (l *Lab) publishCoreDNS(ctx context.Context) error {
	own, err := ownCoreDNS(ctx)
	if err != nil {
		return err
	}
	return l.steps(ctx, append(pushes([]image{own}), []string{"publish_chart", "coredns", OldApp, own.tag()})...)
}

func ownCoreDNS(ctx context.Context) (image, error) {
	own := image{ref: OwnCoreDNS}
	r, err := recipeOf(ctx, own, "")
	if err == nil {
		own.layout, err = r.build(ctx)
	}
	return own, err
}

func (l *Lab) publishApps(ctx context.Context, version string) error {
	images := l.appImages(version)
	for _, i := range images {
		pkg := appPackage
		if i.name() == "store-operator" {
			pkg = operatorPackage
		}
		binary, err := binaries.BuildPackage(ctx, pkg)
		if err != nil {
			return err
		}
		spec := ocimage.Spec{Name: i.name(), Binaries: map[string]string{"linux/" + runtime.GOARCH: binary}, Tags: []string{i.tag()}}
		if err := ocimage.Write(i.layout, spec); err != nil {
			return err
		}
	}
	commands := pushes(images)
	for _, chart := range []string{"web", "agent", "store"} {
		commands = append(commands, []string{"publish_chart", chart, version, version})
	}
	return l.steps(ctx, commands...)
}

func (l *Lab) appImages(version string) []image {
	images := []image{
		{ref: "quay.io/example/web:" + version},
		{ref: "docker.io/example/agent:" + version},
		{ref: "quay.io/example/store-operator:" + version},
		{ref: map[string]string{OldApp: OldOperand, NewApp: NewOperand}[version]},
	}
	for n, i := range images {
		images[n].layout = l.Path("apps", i.name(), version)
	}
	return images
}

func pushes(images []image) (commands [][]string) {
	for _, i := range images {
		commands = append(commands, []string{"run", "crane", "push", i.layout, i.ref})
	}
	return commands
}

// CreateOrdinaryCluster runs kubeadm, with its default images, on three new hosts that know nothing of the
// mirror. Packages own their binaries, and their images are preloaded. kubeadm's kube-proxy is then replaced by the
// DaemonSet node-proxy, and its CoreDNS deleted to make way for the chart. Call StartInternet first.
func (l *Lab) CreateOrdinaryCluster(ctx context.Context, kubernetes string) error {
	dir, dirErr := binaries.Kubernetes(ctx, kubernetes)
	images, imagesErr := kubeadmImages(ctx, kubernetes)
	dns, dnsErr := ownCoreDNS(ctx)
	containerd, containerdErr := Containerd.Binaries(ctx)
	if err := errors.Join(dirErr, imagesErr, dnsErr, containerdErr); err != nil {
		return err
	}
	var commands [][]string
	for _, i := range append(append(images, dns), l.appImages(OldApp)...) {
		commands = append(commands, []string{"preload", i.ref, i.layout})
	}
	return l.steps(ctx, append(commands, []string{"ordinary_cluster", dir, kubernetes, containerd})...)
}

// Rejoin replaces worker n of the ordinary cluster with a new machine of the same name, on the version
// that the cluster began with. Only containerd's configuration is carried over.
func (l *Lab) Rejoin(ctx context.Context, n int) error {
	return l.steps(ctx, []string{"rejoin", strconv.Itoa(n)})
}

// Boots returns the ID of each boot of node n, the first one first.
func (l *Lab) Boots(ctx context.Context, n int) ([]string, error) {
	ids, err := l.RunOnNode(ctx, n, "cat", "/var/log/lab-boots")
	return strings.Fields(ids), err
}

func (l *Lab) steps(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if _, err := l.script(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
