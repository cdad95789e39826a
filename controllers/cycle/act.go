package cycle

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// act returns the cycle's status, which stays as it was unless the whole step is taken.
func (r *reconciler) act(ctx context.Context, s poolSnapshot, d decision) (next *v1.CycleStatus, err error) {
	for _, op := range d.end {
		err = errors.Join(err, operation.End(ctx, r.client, &op))
	}
	if d.step == nil {
		return d.status, err
	}
	if d.step.Borrows && s.owner.ControlPlane != nil && d.status.Update != "" {
		err = r.addImages(ctx, s.snapshot, s.owner, d.step)
	}
	givenUp := false
	if err == nil {
		givenUp, err = r.giveUp(ctx, s.snapshot, d.step.Remove)
	}
	if givenUp {
		if err = r.apply(ctx, s.snapshot, s.pool, s.owner, *d.step); err == nil {
			return &d.step.Status, nil
		}
	}
	return d.status, err
}

// addImages has a KubeadmControlPlane get the release's images with its version.
func (r *reconciler) addImages(ctx context.Context, l *snapshot, owner *clusterapi.Owner, step *cycle.Step) error {
	images, err := cycle.ReadImages(ctx, r.client, r.clientset, l.record.CoreDNS)
	if err != nil {
		return err
	} else if first := images.Anchor(owner); first != nil {
		step.Change = first
		return nil
	}
	if images, err = images.Admitted(owner, step.Change, l.api.DryRun(ctx, owner)); err != nil {
		return fmt.Errorf("change %s: %w", owner, err)
	}
	step.Change = images.With(step.Change)
	if warning := cycle.DNSWarning(images, owner); warning != "" {
		kept := min(len(step.Status.Warnings), maxWarnings-1)
		step.Status.Warnings = append(step.Status.Warnings[:kept], report.Brief(warning))
	}
	return nil
}

// retrying shows an error that may last, such as a webhook's refusal.
func retrying(c *v1.CycleStatus, err error) *v1.CycleStatus {
	if err != nil && c.Active() && !apierrors.IsConflict(err) {
		c.WaitingFor = report.Brief("a request to succeed: " + err.Error())
	}
	return c
}

// giveUp is true once every node has answered. The rest of a step counts on their machines' deletion, and so waits for that.
func (r *reconciler) giveUp(ctx context.Context, l *snapshot, machines []*clusterapi.Machine) (all bool, err error) {
	all = true
	for _, m := range machines {
		done, failure := operation.GiveUp(ctx, r.client, l.View, l.budget, m)
		all, err = all && done, errors.Join(err, failure)
	}
	return all, err
}

func (r *reconciler) apply(ctx context.Context, l *snapshot, pool cycle.Pool, owner *clusterapi.Owner, step cycle.Step) error {
	for _, op := range step.End {
		if err := operation.End(ctx, r.client, op); err != nil {
			return err
		}
	}
	for _, h := range step.Handovers {
		if err := r.handOver(ctx, h); err != nil {
			return err
		}
	}
	for _, m := range step.Hook {
		if err := l.api.SetHook(ctx, m, clusterapi.CycleHook, true); err != nil {
			return err
		}
	}
	for _, m := range step.Remove {
		if err := l.api.Remove(ctx, m, clusterapi.Removal{Drained: m.Node != nil, KeepVolumes: m.Node != nil && !m.Node.Ready}); err != nil {
			return err
		}
	}
	if err := l.api.Trim(ctx, step.Trim); err != nil {
		return err
	}
	if step.Change != nil {
		if err := l.api.Apply(ctx, owner, step.Change); err != nil {
			return err
		}
	}
	for _, m := range step.Drain {
		op := operation.New(*m.Node, v1.OperationReplace)
		if err := controllerutil.SetControllerReference(pool.ShturvalNodePool, op, r.client.Scheme()); err != nil {
			return err
		}
		if err := operation.Start(ctx, r.client, op); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) handOver(ctx context.Context, h cycle.Handover) error {
	if h.Due {
		return operation.Finish(ctx, r.client, h.Operation, h.Successor)
	}
	outcome := report.Working(string(v1.StepAwaitingReplacement), fmt.Sprintf("Node %s has left, and its successor is awaited", h.Operation.Name))
	return operation.Enter(ctx, r.client, h.Operation, v1.StepAwaitingReplacement, outcome)
}
