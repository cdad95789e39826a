package chartimages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// Values is a file of values that a cluster may have.
type Values struct {
	Name   string
	Values map[string]any
}

// Chart is a chart to be scanned, and then the result.
type Chart struct {
	Chart *chart.Chart
	// Options names the Helm release and the version of Kubernetes.
	Options helmchart.RenderOptions
	// Values are tried besides the defaults.
	Values []Values

	// Err says why the chart does not render.
	Err error
	// Static holds the images in the crds folders, which are applied as they are.
	Static []string

	found map[string]images.Finding
	// brings holds the APIs of its CRDs.
	brings  []string
	renders []rendering
	// readings spares a second scan of manifests that an upgrade or another API leaves the same.
	readings map[digest.Digest]reading
}

type reading struct {
	found []images.Finding
	apis  []string
}

// rendering is one that has succeeded.
type rendering struct {
	options helmchart.RenderOptions
	found   []images.Finding
}

// Run renders the charts with the given APIs and with those that their own CRDs bring.
// A chart that changes with these may also be installed before they are there, so what it shows then stays as a candidate.
func Run(charts []*Chart, apis []string) {
	for _, c := range charts {
		c.found, c.readings = map[string]images.Finding{}, map[digest.Digest]reading{}
		c.render(apis)
	}
	apis = sorted(apis)
	// A templated CRD may itself depend on an API.
	for {
		all := slices.Clone(apis)
		for _, c := range charts {
			all = append(all, c.brings...)
		}
		if all = sorted(all); len(all) == len(apis) {
			return
		}
		apis = all
		for _, c := range charts {
			if helmchart.AsksAboutAPIs(c.Chart) {
				c.render(apis)
			}
		}
	}
}

func sorted(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// Images returns all that the chart has shown, sorted by reference.
func (c *Chart) Images() []images.Finding {
	return slices.SortedFunc(maps.Values(c.found), func(a, b images.Finding) int { return cmp.Compare(a.Ref, b.Ref) })
}

func (c *Chart) render(apis []string) {
	for ref, f := range c.found {
		f.Confidence = min(f.Confidence, images.Likely)
		c.found[ref] = f
	}
	c.renders = nil
	// A chart may require values that only an administrator has. The files then stand in for them.
	if c.Err = c.renderWith(nil, apis); len(c.Values) > 0 {
		c.Err = nil
	}
	for _, file := range c.Values {
		if err := c.renderWith(file.Values, apis); err != nil && c.Err == nil {
			c.Err = fmt.Errorf("with imageValues %s: %w", file.Name, err)
		}
	}
}

// renderWith renders both an installation and an upgrade, as some hooks exist in only one of them.
func (c *Chart) renderWith(values map[string]any, apis []string) error {
	own, err := c.readCRDs(values)
	if err != nil {
		return fmt.Errorf("its crds folder: %w", err)
	}
	o := c.Options
	o.Values, o.APIVersions = values, slices.Concat(apis, own)
	var installed []byte
	for _, o.Upgrade = range []bool{false, true} {
		manifests, err := helmchart.Render(c.Chart, o)
		// A chart may refuse an upgrade unless it finds what it has installed, such as a generated password.
		if err != nil && o.Upgrade {
			o.Installed = installed
			manifests, err = helmchart.Render(c.Chart, o)
		}
		if installed = manifests; err != nil {
			return err
		}
		found, _, err := c.read(manifests)
		if err != nil {
			return err
		}
		c.renders = append(c.renders, rendering{o, found})
	}
	return nil
}

func (c *Chart) readCRDs(values map[string]any) (apis []string, err error) {
	manifests, err := helmchart.CRDManifests(c.Chart, values)
	if err != nil {
		return nil, err
	}
	found, apis, err := c.read(manifests)
	for _, f := range found {
		c.Static = append(c.Static, f.Ref)
	}
	return apis, err
}

// read notes the images and the APIs of some manifests.
func (c *Chart) read(manifests []byte) (found []images.Finding, apis []string, err error) {
	sum := digest.FromBytes(manifests)
	r, known := c.readings[sum]
	if !known {
		if r.found, err = images.Scan(manifests); err != nil {
			return nil, nil, err
		}
		if r.apis, err = helmchart.ServedAPIs(manifests); err != nil {
			return nil, nil, err
		}
		c.readings[sum], c.brings = r, append(c.brings, r.apis...)
	}
	for _, f := range r.found {
		c.found[f.Ref] = merged(f, c.found[f.Ref])
	}
	return r.found, r.apis, nil
}

// merged takes a zero Finding for none.
func merged(a, b images.Finding) images.Finding {
	if b.Ref == "" {
		return a
	}
	if b.Confidence >= a.Confidence {
		a, b = b, a
	}
	seen := sets.New(a.Where...)
	a.Where, a.Plain = slices.Concat(a.Where, slices.DeleteFunc(slices.Clone(b.Where), seen.Has)), a.Plain && b.Plain
	return a
}
