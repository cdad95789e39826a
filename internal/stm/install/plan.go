// Package install adopts a cluster: it points the nodes and kubeadm at a mirror, and installs the updater from it.
// Prepare only reads. Every step of Apply can be repeated, and changes nothing that is right.
package install

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

// Options is what the administrator asks for.
type Options struct {
	Version string
	// Mirror has the administrator's own login.
	Mirror bundle.Registry
	// Keys holds one PEM text for each trusted key.
	Keys []string
	// Channel is empty for the cluster's present one, or else "stable".
	Channel string
	// Login is for the cluster. If it is empty, the cluster keeps the one that it has, or gets none.
	Login Login
	// ShareLogin gives the cluster the administrator's own login instead. Anonymous takes away the one that it has.
	ShareLogin, Anonymous bool
	// Values are for the updater's chart.
	Values map[string]any
	// SkipNodes leaves containerd and kubeadm's configuration as they are.
	SkipNodes bool
	// Progress gets a line for each step. Calls may overlap.
	Progress func(line string)
}

// Plan says what Apply will do. Close it after use.
type Plan struct {
	Cluster string `json:"cluster"`
	Mirror  string `json:"mirror"`
	// Version is the platform version that the cluster is on.
	Version string `json:"version"`
	// Changes lists what will change in the cluster's objects, in that order, but for Kubeadm.
	Changes []string `json:"changes"`
	Kubeadm []Edit   `json:"kubeadm"`
	// Nodes are in the order of their set-up.
	Nodes []Node `json:"nodes"`
	// Containerd is nil if the nodes are left as they are.
	Containerd *NodeSettings `json:"containerd,omitempty"`
	Notes      []string      `json:"notes"`

	opts     Options
	cluster  admin.Cluster
	helm     helm.Client
	found    installation
	location registry.Location
	source   *bundle.Repository
	release  *bundle.Release
	// image is the updater's, by digest.
	image    string
	settings nodeconfig.Settings
	// chart is nil if the Helm release stays as it is.
	chart *helm.Wanted
	// patches bring the objects that exist in line, as the chart's values only seed them.
	patches []specPatch
}

// NodeSettings is what each node's containerd gets, less the password.
type NodeSettings struct {
	CA           bool     `json:"ca"`
	PlainHTTP    bool     `json:"plainHTTP"`
	Username     string   `json:"username,omitempty"`
	DropLogin    bool     `json:"dropLogin,omitempty"`
	Redirected   []string `json:"redirected"`
	SandboxImage string   `json:"sandboxImage,omitempty"`
}

// Prepare verifies the release, reads the cluster and finds whatever can be known to fail. It changes nothing.
func Prepare(ctx context.Context, c admin.Cluster, o Options) (*Plan, error) {
	p := &Plan{Cluster: c.Address(), Changes: []string{}, Kubeadm: []Edit{}, Nodes: []Node{}, Notes: []string{}, opts: o}
	if err := p.connect(c); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{
		p.observe, p.chooseVersion, p.readRelease, p.planAccess, p.planNodes, p.planKubeadm, p.planChart, p.planSpecs, p.planAdoption,
	} {
		if err := step(ctx); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

func (p *Plan) connect(c admin.Cluster) (err error) {
	if p.location, err = registry.ParseLocation(p.opts.Mirror.Location); err != nil {
		return err
	}
	// Helm meets kinds that admin's client does not know, and its watches must not time out.
	if c.Client, err = client.New(c.Config, client.Options{Scheme: c.Scheme()}); err != nil {
		return err
	}
	noTimeout := rest.CopyConfig(c.Config)
	noTimeout.Timeout = 0
	p.Mirror, p.cluster, p.helm = p.location.String(), c, helm.Client{Config: noTimeout, Kube: c.Client, Log: slog.DiscardHandler}
	source := p.opts.Mirror
	source.Credentials = p.readingLogin
	p.source, err = bundle.OpenRepository(source)
	return err
}

// Close drops idle connections.
func (p *Plan) Close() { p.source.Close() }

func (p *Plan) change(format string, args ...any) {
	p.Changes = append(p.Changes, fmt.Sprintf(format, args...))
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) say(format string, args ...any) { p.opts.Progress(fmt.Sprintf(format, args...)) }

func (p *Plan) planContainerd() error {
	config, err := mirror.NodeConfigFor(p.location, p.release, mirror.NodeAccess{})
	if err != nil {
		return err
	}
	s := &p.settings
	// The updater's chart has this host until it is given the mirror.
	s.Redirected = slices.DeleteFunc(config.Redirected, func(host string) bool { return host == "registry.invalid" })
	s.SandboxImage, s.Proof = config.SandboxImage, p.image
	p.Containerd = &NodeSettings{CA: s.CA != "", PlainHTTP: s.PlainHTTP, Username: s.Username, DropLogin: s.DropLogin, Redirected: s.Redirected, SandboxImage: s.SandboxImage}
	return nil
}

// Terms are what a yes to the plan allows. They leave out the nodes, which all get the same, and come and go with an autoscaler.
func (p *Plan) Terms() admin.Terms {
	terms := append(slices.Clone(p.Changes), "The cluster is on release "+p.Version)
	for _, edit := range p.Kubeadm {
		terms = append(terms, fmt.Sprintf("kubeadm's %s goes from %q to %q", edit.Field, edit.From, edit.To))
	}
	return terms
}
