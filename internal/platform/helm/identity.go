package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// strangeChart returns the name of a chart that the release is of and that is not meant, or "".
// Somebody's failed upgrade counts, as it may have put that chart's objects in place.
func (h history) strangeChart(meant func(*release.Release) bool) string {
	for _, r := range []*release.Release{h.live(), h.last()} {
		if r != nil && !meant(r) && (r == h.live() || !ours(r)) {
			return r.Chart.Name()
		}
	}
	return ""
}

func (w Wanted) names(r *release.Release) bool {
	return r.Chart.Name() == w.Chart.Name || slices.Contains(w.Replaces, r.Chart.Name())
}

// otherChart returns the chart of a release that only shares its name with the wanted one, or "".
func (h history) otherChart(w Wanted) string { return h.strangeChart(w.names) }

// otherChartThanRemoved is otherChart for a removal. Where nothing names the chart, the release is the
// platform's if an update has deployed it, or if its chart has the service's name.
func (h history) otherChartThanRemoved(removal Step) string {
	if removal.Chart.Name != "" {
		return h.otherChart(removal.Wanted)
	}
	return h.strangeChart(func(r *release.Release) bool { return removal.names(r) || ours(r) || r.Chart.Name() == removal.Service })
}

func (w Wanted) otherChartProblem(chart string) (cause, remedy string) {
	return fmt.Sprintf("it is of the chart %s, and the service of that name has the chart %s", chart, w.Chart.Name),
		fmt.Sprintf("if it is something else, give the service \"exclude: true\" or another releaseName in spec.services. To upgrade it all the same, give it \"chart: %s\" there", chart)
}

func (s Step) otherChartProblem(chart string) (cause, remedy string) {
	cause = fmt.Sprintf("it is of the chart %s, and the service that is to be removed has the chart %s", chart, s.Chart.Name)
	if s.Chart.Name == "" {
		cause = fmt.Sprintf("it is of the chart %s, and nothing shows that this is the service that is to be removed", chart)
	}
	return cause, fmt.Sprintf("to keep it, add {name: %s, exclude: true} to spec.services. To have it removed, add {name: %[1]s, chart: %s}, or uninstall it yourself", s.Service, chart)
}

func stopFor(cause, remedy string) error { return &Stop{text: cause + "; " + remedy} }

// refuse passes over a release that a GitOps tool manages, as that would be left alone whatever its chart.
func (s *session) refuse(ctx context.Context, why error) (Result, error) {
	cluster, err := discover(ctx, s.Config)
	if err != nil {
		return Result{}, err
	}
	if manager, err := cluster.managerOf(ctx, s.live()); err != nil || manager != "" {
		return Result{Left: managedBy(manager)}, err
	}
	return Result{}, why
}

// refuses passes over a release that a GitOps tool manages, and notes one that is not the one that a step means.
func (f *forecast) refuses(ctx context.Context, t *tracked, s Step) (Change, bool) {
	if change, left := f.leftAlone(ctx, t, s); left {
		return change, true
	}
	chart, problem := t.otherChart(s.Wanted), s.Wanted.otherChartProblem
	if s.Remove {
		chart, problem = t.otherChartThanRemoved(s), s.otherChartProblem
	}
	switch {
	case chart == "":
		return Change{}, false
	case s.Chart.Name == "" && s.Mirror == nil:
		f.unseen(t.name.object(), errors.New("only the mirror tells whether its chart "+chart+" is the one to remove"), v1.CheckHelmReleases)
		return s.unseen(), true
	}
	cause, remedy := problem(chart)
	f.problem(v1.CheckHelmReleases, v1.ReasonOtherChart, t.name, chart, cause, remedy)
	return s.change(Keep, "is of the chart "+chart), true
}
