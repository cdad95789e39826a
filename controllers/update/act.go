package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// actor carries a decision out.
type actor struct {
	client  client.Client
	helm    helm.Client
	drainer drain.Drainer
	checker checker
	work    *work
}

// save fails if the record has changed since it was read, and no action may then be taken.
func (a actor) save(ctx context.Context, d decision) error {
	if d.record == nil {
		return nil
	}
	return d.record.Save(ctx, a.client)
}

func (a actor) act(ctx context.Context, d decision) error {
	if a.work.results = d.results; d.forgetChecks {
		a.work.checks.Forget()
	}
	if d.retry {
		return a.retry(ctx, d)
	}
	if d.hurryHelm {
		a.work.helm.RetryNow()
	}
	if d.stopRedirects {
		a.work.redirects.Stop()
	}
	if d.redirects != nil {
		a.work.redirects.Tend(*d.redirects)
	}
	if err := a.actOnNodes(ctx, d); err != nil {
		return err
	}
	for _, j := range d.runHelm {
		a.work.helm.Start(ctx, j.key, func(ctx context.Context) (helm.Result, error) { return paced(a.runHelm(ctx, j.step)) })
	}
	if request := d.runChecks; request != nil {
		a.work.checks.Start(ctx, checksKey, func(ctx context.Context) (checkResult, error) { return a.checker.run(ctx, *request), nil })
	}
	return nil
}

func (a actor) retry(ctx context.Context, d decision) error {
	if hop, unfinished := d.record.Hop(); unfinished {
		if err := a.helm.Retry(ctx, hop.Version); err != nil {
			return err
		}
	}
	a.work.helm.Forget()
	a.work.results.retried = d.update.Spec.Retry
	return nil
}

func (a actor) actOnNodes(ctx context.Context, d decision) error {
	// The taints come before the first drain, or its pods could land on the node that goes next.
	err := errors.Join(inParallel(ctx, d.deletePods, a.deletePod), a.createPods(ctx, d), a.drainer.TaintOutdated(ctx, d.outdated))
	if err != nil {
		d.start = nil
	}
	// No new operation waits for the tidying after those that are over.
	var all errgroup.Group
	all.Go(func() error { return inParallel(ctx, d.start, a.onOperation(operation.Start)) })
	all.Go(func() error { return inParallel(ctx, d.end, a.onOperation(operation.End)) })
	all.Go(func() error { return inParallel(ctx, d.handOver, a.onOperation(operation.HandOver)) })
	all.Go(func() error { return inParallel(ctx, d.verdicts, a.giveVerdict) })
	if d.outdated != nil {
		all.Go(func() error { return a.drainer.UntaintExcept(ctx, d.outdated) })
	}
	return errors.Join(err, all.Wait())
}

// inParallel goes on past an item that fails, and returns the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	const inFlight = 16
	return cmp.Or(parallel.Map(inFlight, items, func(item T) error { return do(ctx, item) })...)
}

func (a actor) onOperation(do func(context.Context, client.Client, *v1.ShturvalNodeOperation) error) func(context.Context, v1.ShturvalNodeOperation) error {
	return func(ctx context.Context, op v1.ShturvalNodeOperation) error { return do(ctx, a.client, &op) }
}

// createPods leaves a refusal to the next decision, which fails the stage for it.
func (a actor) createPods(ctx context.Context, d decision) error {
	err := inParallel(ctx, d.createPods, func(ctx context.Context, pod *corev1.Pod) error { return nodepod.Create(ctx, a.client, pod, d.update) })
	if a.work.results.podRefusal = nil; report.IsProblem(err) {
		a.work.results.podRefusal, err = err, nil
	}
	return err
}

func (a actor) deletePod(ctx context.Context, pod corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	if err := a.client.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}

func (a actor) giveVerdict(ctx context.Context, v verdict) error {
	before, op := v.operation.DeepCopy(), v.annotated()
	before.UID = "" // The patch then names the UID, and so spares a later operation of the node.
	if err := a.client.Patch(ctx, op, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the checks' result for node %s: %w", op.Name, err)
	}
	return nil
}

// runHelm outlives the reconcile, and so has its own connection to the mirror.
func (a actor) runHelm(ctx context.Context, step helm.Step) (helm.Result, error) {
	if step.Remove {
		return a.helm.Retire(ctx, step)
	}
	src, err := source.Open(ctx, a.client)
	if err != nil {
		return helm.Result{}, err
	}
	defer src.Close()
	step.Mirror = src.Repository
	return a.helm.Try(ctx, step.Wanted)
}

// paced spares a job that only reads the growing pause of one that changes things.
func paced(result helm.Result, err error) (helm.Result, error) {
	if _, stopped := errors.AsType[*helm.Stop](err); stopped || errors.Is(err, helm.ErrNotYet) {
		return result, background.NoBackoff(err)
	}
	return result, err
}
