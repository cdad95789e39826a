package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// checkAdopted doubts an installed version that is only the administrator's word. Every route starts from its charts.
func (s *snapshot) checkAdopted(ctx context.Context) (found report.Findings) {
	if slices.ContainsFunc(s.Update.Status.History, func(e v1.HistoryEntry) bool { return e.Result == v1.HopCompleted }) {
		return nil
	}
	stored, err := source.ReadStored(ctx, s.Client)
	if client.IgnoreNotFound(err) != nil {
		found.Unknown(v1.CheckHelmReleases, "Release "+s.From.Installed, "its charts cannot be compared with the installed ones: "+err.Error())
	}
	if err != nil {
		return found
	}
	adopted, kept := stored.Release(s.From.Installed)
	if !kept {
		return nil
	}
	var route []helm.Change
	for _, stop := range s.Stops {
		route = append(route, s.changes[stop.Version]...)
	}
	return skippedCharts(adopted.Release, s.Update.Spec, route)
}

// skippedCharts finds the services that a route would take past the adopted release's chart, which they have never had.
func skippedCharts(adopted *bundle.Release, spec v1.ShturvalUpdateSpec, route []helm.Change) (found report.Findings) {
	work := helm.Work{Release: adopted, Spec: spec}
	for _, step := range slices.Concat(work.BeforeKubernetes(), work.AfterKubernetes()) {
		i := slices.IndexFunc(route, func(c helm.Change) bool { return c.Release == step.Name.String() && c.Action == helm.Upgrade })
		if i < 0 {
			continue
		}
		has, hasErr := semver.NewVersion(route[i].From)
		should, shouldErr := semver.NewVersion(step.Chart.Version)
		next, nextErr := semver.NewVersion(route[i].To)
		if hasErr != nil || shouldErr != nil || nextErr != nil || !has.LessThan(should) || !should.LessThan(next) {
			continue
		}
		object := "Helm release " + step.Name.String()
		message := fmt.Sprintf("the cluster was adopted as %s, whose chart is %s, but it is on %s, and would go straight to %s", adopted.Version, step.Chart.Version, route[i].From, route[i].To)
		if has.Major() == should.Major() && has.Minor() == should.Minor() {
			found.Note(v1.CheckHelmReleases, v1.ReasonChartBehind, object, message)
			continue
		}
		found.Add(v1.CheckHelmReleases, v1.ReasonChartBehind, object, message, fmt.Sprintf(
			"bring it to chart %s with helm first, or exclude the service %s; if the chart allows that step, waive this check", step.Chart.Version, step.Service))
	}
	return found
}
