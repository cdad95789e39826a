package update

import (
	"context"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/helm"
	"github.com/shturval-updater/shturval-updater/internal/services"
	"github.com/shturval-updater/shturval-updater/internal/source"
)

func (h hop) work() services.Work {
	return services.Work{Release: h.release, Spec: h.update.Spec, Mirror: h.source.Repository}
}

func (r *reconciler) jobsFor(h hop, steps []helm.Step) []job {
	var jobs []job
	timeout := h.update.Spec.HelmTimeout.Duration
	for _, step := range steps {
		j := job{service: step.Service, release: step.Name, excluded: step.Excluded}
		if step.Remove {
			j.run = func(ctx context.Context) (helm.Result, error) { return r.helm.Remove(ctx, step.Name, timeout) }
		} else {
			step.LeaveDownNodes = h.update.Spec.Waives(v1.CheckNodesReady, h.record.Target())
			j.dependsOn, j.run = h.work().DependsOn(step.Service), r.ensure(step.Wanted)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// ensure returns work that outlives the reconcile, and so has its own connection to the mirror.
func (r *reconciler) ensure(w helm.Wanted) func(context.Context) (helm.Result, error) {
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
