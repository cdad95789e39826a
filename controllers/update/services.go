package update

import (
	"context"
	"slices"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/helm"
	"github.com/shturval-updater/shturval-updater/internal/source"
)

func beforeKubernetes(release *bundle.Release) []bundle.Service {
	services := slices.DeleteFunc(slices.Clone(release.Services), func(s bundle.Service) bool { return !s.BeforeKubernetes })
	if release.NodeConfig != nil {
		services = slices.Insert(services, 0, *release.NodeConfig)
	}
	return services
}

func afterKubernetes(release *bundle.Release) []bundle.Service {
	return slices.DeleteFunc(slices.Clone(release.Services), func(s bundle.Service) bool { return s.BeforeKubernetes })
}

func (r *reconciler) removals(h hop) []job {
	var jobs []job
	for _, removal := range h.release.Remove {
		j := localJob(h.update.Spec.Services, removal.Name, removal.Namespace)
		timeout := h.update.Spec.HelmTimeout.Duration
		j.run = func(ctx context.Context) (helm.Result, error) { return r.helm.Remove(ctx, j.release, timeout) }
		jobs = append(jobs, j)
	}
	return jobs
}

func (r *reconciler) upgrades(h hop, services []bundle.Service) []job {
	var jobs []job
	for _, service := range services {
		j := localJob(h.update.Spec.Services, service.Name, service.Namespace)
		j.dependsOn, j.run = service.DependsOn, r.ensure(h, helm.Wanted{Name: j.release, Chart: service.Chart, Optional: service.Optional})
		jobs = append(jobs, j)
	}
	return jobs
}

// ensure returns work that outlives the reconcile, and so has its own connection to the mirror.
func (r *reconciler) ensure(h hop, w helm.Wanted) func(context.Context) (helm.Result, error) {
	w.Platform, w.Timeout = h.release, h.update.Spec.HelmTimeout.Duration
	return func(ctx context.Context) (helm.Result, error) {
		src, err := source.Open(ctx, r.client)
		if err != nil {
			return helm.Result{}, err
		}
		defer src.Close()
		w.Mirror = src.Repository
		return r.helm.Ensure(ctx, w)
	}
}
