package helmchart

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
)

// Cluster is what templates can learn about a cluster, besides its version.
type Cluster struct {
	// APIVersions holds entries such as "apps/v1" and "apps/v1/Deployment".
	APIVersions []string
	// Lookup is the template function of that name.
	Lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)
	// Revision is the number of the revision to be made.
	Revision int
}

// Revision is what Helm would store.
type Revision struct {
	Manifest string
	Hooks    []*release.Hook
}

// ForCluster renders a chart as an installation or an upgrade would, but does not check its kubeVersion.
// Helm's own dry runs will not do: one has no lookup, and the other only today's cluster. It leaves c unchanged.
func ForCluster(ctx context.Context, c *chart.Chart, o RenderOptions, cluster Cluster) (Revision, error) {
	files, err := renderFiles(ctx, c, o, cluster, nil)
	if err != nil {
		return Revision{}, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, documents, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return Revision{}, err
	}
	var manifest strings.Builder
	for _, document := range documents {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", document.Name, document.Content)
	}
	revision := Revision{manifest.String(), hooks}
	return revision, checkCost(revision.stream())
}

// renderFiles lets a listener, if there is one, answer for the cluster's APIs.
func renderFiles(ctx context.Context, c *chart.Chart, o RenderOptions, cluster Cluster, apis *listener) (map[string]string, error) {
	c = clone(c)
	values, err := templateValues(c, o, cluster)
	if err != nil {
		return nil, err
	}
	if capabilities, ok := values["Capabilities"].(*common.Capabilities); ok && apis != nil {
		values["Capabilities"] = struct {
			*common.Capabilities
			APIVersions *listener
		}{capabilities, apis}
	}
	return engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": cluster.Lookup}}.RenderWithContext(ctx, c, values)
}

func templateValues(c *chart.Chart, o RenderOptions, cluster Cluster) (common.Values, error) {
	version, err := common.ParseKubeVersion(cmp.Or(o.KubeVersion, common.DefaultCapabilities.KubeVersion.Version))
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(c, o.Values); err != nil {
		return nil, err
	}
	return util.ToRenderValues(c, o.Values,
		common.ReleaseOptions{Name: o.Name, Namespace: o.Namespace, Revision: cluster.Revision, IsInstall: !o.Upgrade, IsUpgrade: o.Upgrade},
		&common.Capabilities{KubeVersion: *version, APIVersions: cluster.APIVersions, HelmVersion: common.DefaultCapabilities.HelmVersion})
}

// stream returns the objects and the hooks as one YAML stream.
func (r Revision) stream() []byte {
	out := []byte(r.Manifest)
	for _, hook := range r.Hooks {
		out = fmt.Appendf(out, "\n---\n# Source: %s\n%s\n", hook.Path, hook.Manifest)
	}
	return out
}

// CRDs returns the crds folders of a chart and of the subcharts that the values enable. It leaves c unchanged.
func CRDs(c *chart.Chart, values map[string]any) ([]chart.CRD, error) {
	c = clone(c)
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return nil, err
	}
	return c.CRDObjects(), nil
}
