package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

var errNotRendered = errors.New("its chart does not render")

// render returns nil if it has noted why the chart does not render.
func (f *forecast) render(ctx context.Context, t *tracked, s Step, unpacked *chart.Chart) *draft {
	d, err := f.cluster.draft(ctx, unpacked, t.history, s.Wanted)
	if err == nil {
		err = d.pin(s.pinImages())
	}
	f.cluster.kinds.Insert(d.kinds...)
	switch {
	case err == nil:
		return &d
	case ctx.Err() != nil:
		err = unreadError{ctx.Err()}
	case isUnread(err):
	case t.unrendered:
		// The chart may look up what its previous revision makes.
		err = errors.New("an earlier chart of the route could not be rendered")
		f.unseen(t.name.object(), err, v1.CheckChartValues)
	default:
		f.doesNotRender(t, s, err)
		err = errNotRendered
	}
	checks := []v1.CheckName{v1.CheckHelmReleases, v1.CheckChartImages, v1.CheckChartObjects, v1.CheckRemovedAPIs}
	if isUnread(err) {
		checks = append(checks, v1.CheckChartValues)
	}
	f.unseen(t.name.object(), err, checks...)
	return nil
}

func (f *forecast) doesNotRender(t *tracked, s Step, err error) {
	cause := explain(err, t.valuesFor(s.Wanted))
	remedy := fmt.Sprintf("correct the values (helm -n %s get values %s) with helm upgrade on the installed chart", t.name.Namespace, t.name.Name)
	if t.today == nil {
		remedy = "install it yourself with the values that it needs"
	}
	f.problem(v1.CheckChartValues, v1.ReasonChartDoesNotRender, t.name, cause,
		fmt.Sprintf("%s does not render for Kubernetes %s: %s", s.chartName(), f.cluster.version, cause), remedy+orExclude)
}

func (s Step) chartName() string { return "chart " + s.Chart.Name + " " + s.Chart.Version }

// checkDraft also lets later steps find the draft's objects.
func (f *forecast) checkDraft(ctx context.Context, t *tracked, s Step, d *draft) {
	f.checkImages(t, s, d)
	f.checkRenderedAPIs(t, s, d)
	f.checkOwnership(ctx, t, d)
	f.rehearse(ctx, t, s, d)
	for _, o := range slices.Concat(d.crds, d.applied()) {
		f.cluster.planned[f.cluster.idOf(o)] = o
	}
}

func supports(r *release.Release, kubernetes *version.Version) bool {
	constraint := r.Chart.Metadata.KubeVersion
	return constraint == "" || chartutil.IsCompatibleRange(constraint, kubernetes.String())
}

// checkKubeVersion judges a revision by the Kubernetes version that the walk has reached.
func (f *forecast) checkKubeVersion(r *release.Release, planned bool) {
	if supports(r, f.cluster.version) {
		return
	}
	remedy := "upgrade it to a chart that supports that version, or uninstall it"
	if planned {
		remedy = "choose a platform version whose chart supports it, or ask the publisher for one"
	}
	c := r.Chart.Metadata
	f.problem(v1.CheckChartKubernetes, v1.ReasonKubernetesUnsupported, Name{Namespace: r.Namespace, Name: r.Name}, c.KubeVersion,
		fmt.Sprintf("chart %s %s requires Kubernetes %s, and will meet %s", c.Name, c.Version, c.KubeVersion, f.cluster.version), remedy)
}

// checkStayingCharts passes over a chart that was out of its range before the hop, as the hop is not to blame.
func (f *forecast) checkStayingCharts(before *version.Version) {
	for _, t := range f.sortedReleases() {
		if r := t.deployed(); r != nil && supports(r, before) {
			f.checkKubeVersion(r, t.planned)
		}
	}
}
