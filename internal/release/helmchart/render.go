package helmchart

import (
	"context"
	"fmt"
	"log/slog"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

const (
	maxSize         = 64 << 20
	maxExpandedSize = 128 << 20
	// The schemas of CRDs nest far deeper than values do.
	maxDepth = 1000
)

// RenderOptions describes the Helm release to render.
type RenderOptions struct {
	Name, Namespace string
	// KubeVersion is what templates see as the cluster's version. Empty means Helm's default.
	KubeVersion string
	Values      map[string]any
	// APIVersions are what Render lets templates see besides Kubernetes' own. GROUP/VERSION/KIND implies GROUP/VERSION.
	APIVersions []string
	// Upgrade renders with .Release.IsUpgrade set, rather than .Release.IsInstall.
	Upgrade bool
	// Installed holds the manifests that lookup finds where there is no cluster.
	Installed []byte
}

// Render returns the chart's objects and hooks as one YAML stream. It leaves c unchanged.
func Render(c *chart.Chart, o RenderOptions) ([]byte, error) {
	return bounded(c.Name(), maxRenderTime, func() ([]byte, error) { return render(c, o) })
}

func render(c *chart.Chart, o RenderOptions) ([]byte, error) {
	if o.Installed != nil {
		// Helm's dry run has no lookup.
		revision, err := ForCluster(context.Background(), c, o, o.cluster(assumedAPIs(o)))
		if err != nil {
			return nil, fmt.Errorf("render chart %s: %w", c.Name(), err)
		}
		return revision.stream(), nil
	}
	install := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler)))
	install.DryRunStrategy = action.DryRunClient
	install.ReleaseName, install.Namespace, install.IsUpgrade = o.Name, o.Namespace, o.Upgrade
	install.APIVersions = knownAPIs(o.APIVersions)
	if o.KubeVersion != "" {
		version, err := common.ParseKubeVersion(o.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("render chart %s for Kubernetes %q: %w", c.Name(), o.KubeVersion, err)
		}
		install.KubeVersion = version
	}
	result, err := install.Run(clone(c), o.Values)
	if err != nil {
		return nil, fmt.Errorf("render chart %s: %w", c.Name(), err)
	}
	rendered, ok := result.(*release.Release)
	if !ok {
		return nil, fmt.Errorf("render chart %s: unexpected release type %T", c.Name(), result)
	}
	out := Revision{rendered.Manifest, rendered.Hooks}.stream()
	if err := checkCost(out); err != nil {
		return nil, fmt.Errorf("render chart %s: its manifests: %w", c.Name(), err)
	}
	return out, nil
}

// checkCost spares those who read the manifests, which they do through their aliases.
func checkCost(manifests []byte) error {
	if len(manifests) > maxSize {
		return fmt.Errorf("they are over the limit of %d MiB", maxSize>>20)
	}
	budget := safetext.YAMLBudget{Size: maxExpandedSize, Depth: maxDepth}
	return budget.Check(manifests)
}

// clone copies the parts of a chart that Helm edits when it drops disabled subcharts and applies aliases.
func clone(c *chart.Chart) *chart.Chart {
	out, metadata := *c, *c.Metadata
	out.Metadata = &metadata
	metadata.Dependencies = nil
	for _, dependency := range c.Metadata.Dependencies {
		metadata.Dependencies = append(metadata.Dependencies, new(*dependency))
	}
	out.SetDependencies()
	for _, subchart := range c.Dependencies() {
		out.AddDependency(clone(subchart))
	}
	return &out
}
