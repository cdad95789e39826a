package update

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

func (h hop) work() helm.Work {
	return helm.Work{Release: h.release, Former: h.former, Spec: h.update.Spec, Mirror: h.source.Repository}
}

// readFormer returns nil where the hop does not need the installed release, or the mirror no longer has it.
func (r *reconciler) readFormer(ctx context.Context, h hop) (*bundle.Release, error) {
	if !helm.NeedsFormer(h.release) {
		return nil, nil
	}
	if r.former != nil && r.former.Version == h.record.Current {
		return r.former, nil
	}
	former, _, err := h.source.Release(ctx, h.record.Current, h.source.Keys)
	if errors.Is(err, bundle.ErrUnreachable) || ctx.Err() != nil {
		return nil, fmt.Errorf("read release %s: %w", h.record.Current, errors.Join(err, ctx.Err()))
	}
	r.former = former
	return former, nil
}

func (r *reconciler) jobsFor(h hop, steps []helm.Step) []job {
	var jobs []job
	for _, step := range steps {
		j := job{service: step.Service, release: step.Name, excluded: step.Excluded}
		switch {
		case step.Successor != "":
			continue
		case step.Remove:
			step.Soak = &h.update.Spec.Nodes.Soak.Duration
			j.run = func(ctx context.Context) (helm.Result, error) { return paced(r.helm.Retire(ctx, step)) }
		default:
			step.LeaveDownNodes = h.update.Spec.Waives(v1.CheckNodesReady, h.record.Target())
			step.Soak, step.Beside = &h.update.Spec.Nodes.Soak.Duration, beside(h.work(), step, steps)
			for _, old := range step.Predecessors {
				j.spared = append(j.spared, old.Service+" is not removed, as its successor is excluded")
			}
			j.dependsOn, j.run = h.work().DependsOn(step.Service), r.ensure(step.Wanted)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// beside returns the releases that may be upgraded while a step begins.
func beside(work helm.Work, step helm.Step, steps []helm.Step) (names []helm.Name) {
	for _, other := range steps {
		if !other.Remove && !other.Excluded && other.Name != step.Name && !slices.Contains(work.DependsOn(other.Service), step.Service) {
			names = append(names, other.Name)
		}
	}
	return names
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
		return paced(r.helm.Try(ctx, w))
	}
}

// paced spares a job that only looks the growing pause of one that changes things.
func paced(result helm.Result, err error) (helm.Result, error) {
	if _, stopped := errors.AsType[*helm.Stop](err); stopped || errors.Is(err, helm.ErrNotYet) {
		return result, background.NoBackoff(err)
	}
	return result, err
}

// answerRetry takes a request at once, in whatever phase, so that it never covers what a person does later.
func (r *reconciler) answerRetry(ctx context.Context, w desiredState) error {
	if !w.update.Spec.AsksRetry(w.record.Retried) {
		return nil
	}
	// A retry for a node must not undo the rollback of a service.
	if hop, unfinished := w.record.Hop(); unfinished {
		if err := r.helm.Retry(ctx, hop.Version); err != nil {
			return err
		}
	}
	r.jobs.Forget()
	w.record.Retried = w.update.Spec.Retry
	return nil
}
