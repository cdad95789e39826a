package helm

import (
	"context"
	"errors"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

// draft is the next revision of a release, rendered and not applied.
type draft struct {
	helmchart.Revision
	// running holds the hooks that run when it is applied.
	running string
	// objects are the manifest's, hooks are the running ones, and crds come from the crds folders.
	objects, hooks, crds []object
	// kinds are those that its CRDs define, be they templates or not.
	kinds []schema.GroupVersionKind
}

// draft renders the revision that Ensure would add to a history. It leaves the view as it is.
func (c *cluster) draft(ctx context.Context, unpacked *chart.Chart, h history, w Wanted) (d draft, err error) {
	options := helmchart.RenderOptions{Name: w.Name.Name, Namespace: w.Name.Namespace, KubeVersion: c.gitVersion, Values: h.valuesFor(w), Upgrade: h.last() != nil}
	if d.crds, err = crdsOf(unpacked, options.Values); err != nil {
		return d, err
	}
	if d.kinds, err = definedKinds(d.crds); err != nil {
		return d, err
	}
	// Ensure applies the CRDs before Helm looks at the cluster.
	withCRDs := *c
	withCRDs.kinds = c.kinds.Clone().Insert(d.kinds...)
	if d.Revision, err = withCRDs.render(ctx, unpacked, options, h.nextRevision()); err != nil {
		return d, err
	}
	before, after := h.hookEvents()
	d.running = hooksOn(d.Hooks, before, after)
	if d.objects, err = parse(d.Manifest, w.Name.Namespace); err != nil {
		return d, err
	}
	if d.hooks, err = parse(d.running, w.Name.Namespace); err != nil {
		return d, err
	}
	templated, err := definedKinds(d.applied())
	d.kinds = append(d.kinds, templated...)
	return d, err
}

func (c *cluster) render(ctx context.Context, unpacked *chart.Chart, options helmchart.RenderOptions, revision int) (helmchart.Revision, error) {
	// Helm turns a template's error into text.
	var unread error
	lookup := func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := c.lookup(ctx, apiVersion, kind, namespace, name)
		if isUnread(err) {
			unread = err
		}
		return found, err
	}
	rendered, err := helmchart.ForCluster(ctx, unpacked, options, helmchart.Cluster{APIVersions: c.apiVersions(), Lookup: lookup, Revision: revision})
	if unread != nil {
		err = unread
	}
	return rendered, err
}

func isUnread(err error) bool { return errors.As(err, &unreadError{}) }

// applied returns what Helm sends to the cluster.
func (d *draft) applied() []object { return slices.Concat(d.objects, d.hooks) }
