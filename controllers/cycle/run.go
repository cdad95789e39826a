package cycle

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// run moves an active cycle one step on, and returns its status.
func (r *reconciler) run(ctx context.Context, l *snapshot, pool cycle.Pool) (*v1.CycleStatus, error) {
	c, why := pool.Status.Cycle.DeepCopy(), withdrawn(pool.ShturvalNodePool, l.record)
	if why != "" && c.State != v1.CycleStopping {
		cycle.Stop(c, v1.ReasonCancelled, why)
		return c, nil
	}
	hold := c.Update != "" && !l.record.Replacing(pool.Name) && why == ""
	if l.unseen != nil {
		c.WaitingFor, c.Awaited = report.Brief("the management cluster: "+l.unseen.Error()), nil
		if hold || c.State == v1.CycleStopping {
			return c, r.endOperations(ctx, l, pool, false)
		}
		return c, nil
	}
	owner := l.inventory.Owner(c.Owner)
	if owner == nil {
		c.State, c.Reason, c.Message, c.WaitingFor = v1.CycleFailed, v1.ReasonChangedByOthers, c.Owner+" is deleted", ""
		c.EndTime = new(metav1.NewTime(r.clock.Now()))
		return c, r.endOperations(ctx, l, pool, true)
	}
	blocker, err := l.api.Blocker(ctx, l.inventory, owner)
	if err != nil {
		return retrying(c, err), err
	}
	step := cycle.Next(cycle.Situation{
		Now: r.clock.Now(), Timeout: l.update.Spec.Nodes.Timeout.Duration, Soak: l.update.Spec.Nodes.Soak.Duration, Hold: hold,
		Pool: pool, Owner: owner, Operations: l.Operations, Blocker: blocker, Skew: l.inventory.Skew(owner, c.Kubernetes),
	})
	// The cause of a failure goes on record before its traces are cleared away.
	if step.Status.Reason != c.Reason {
		cycle.Stop(c, step.Status.Reason, step.Status.Message)
		return c, nil
	}
	if step.Borrows && owner.ControlPlane != nil && c.Update != "" {
		err = r.addImages(ctx, l, owner, &step)
	}
	givenUp := false
	if err == nil {
		givenUp, err = r.giveUp(ctx, l, step.Remove)
	}
	if givenUp {
		err = r.apply(ctx, l, pool, owner, step)
	}
	if err != nil {
		return retrying(c, err), err
	} else if !givenUp {
		return c, nil
	}
	return &step.Status, nil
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
	if !apierrors.IsConflict(err) {
		c.WaitingFor = report.Brief("a request to succeed: " + err.Error())
	}
	return c
}

// endOperations is for a cycle that cannot see its machines. Those that are given up stay, unless the owner is gone for good.
func (r *reconciler) endOperations(ctx context.Context, l *snapshot, pool cycle.Pool, all bool) error {
	for _, op := range l.Operations {
		if metav1.IsControlledBy(&op, pool) && (all || op.Status.Machine == nil) {
			if err := operation.End(ctx, r.client, &op); err != nil {
				return err
			}
		}
	}
	return nil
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
