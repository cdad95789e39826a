package cycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

const maxWarnings = 20 // the bound in the CRD

func concerned(pool *v1.ShturvalNodePool, rec *record.Record) bool {
	return pool.Status.Cycle.Active() || controllerutil.ContainsFinalizer(pool, finalizer) || askedByUpdate(pool, rec) || askedByHand(pool, rec)
}

// askedByUpdate is true if the update wants a cycle that has yet to begin, or to take up a changed spec. One that has failed is not repeated
// unasked, as each try may cost a node: that takes a change of the pool's spec. A refusal has cost nothing.
func askedByUpdate(pool *v1.ShturvalNodePool, rec *record.Record) bool {
	c := pool.Status.Cycle
	if !rec.Replacing(pool.Name) || pool.DeletionTimestamp != nil {
		return false
	} else if c == nil || c.Update != rec.Floor() || c.State == v1.CycleCancelled {
		return true
	}
	changed := c.PoolGeneration != pool.Generation && c.State != v1.CycleCompleted && c.State != v1.CycleStopping
	return changed || c.State == v1.CycleFailed && c.Owner == ""
}

// askedByHand is true for a new spec.cycle. It waits for an update's cycle to end. One that only resumes that is the update's, and so keeps to its window.
func askedByHand(pool *v1.ShturvalNodePool, rec *record.Record) bool {
	ask, c := pool.Spec.Cycle, ptr.Deref(pool.Status.Cycle, v1.CycleStatus{})
	if ask == nil || ask.ID == c.ID || pool.DeletionTimestamp != nil || pool.Status.Cycle.Active() && c.Update != "" {
		return false
	}
	return !plain(ask) || !cycle.Owed(pool, rec.Current, rec.Floor(), slices.Contains(rec.Cancelled, rec.Target()))
}

func plain(ask *v1.CycleRequest) bool { return ask.Template == "" && ask.Kubernetes == "" }

// withdrawn says why nothing asks for an active cycle any more, or returns "".
func withdrawn(pool *v1.ShturvalNodePool, rec *record.Record) string {
	_, unfinished := rec.Hop()
	switch byUpdate := pool.Status.Cycle.Update != ""; {
	case pool.DeletionTimestamp != nil:
		return "the pool is being deleted"
	case !byUpdate && pool.Spec.Cycle == nil:
		return "spec.cycle is removed"
	case byUpdate && (!unfinished || slices.Contains(rec.Cancelled, rec.Target())):
		return "the update has ended"
	case byUpdate && pool.Spec.Strategy != v1.StrategyRollingUpdate:
		return "the pool's strategy has changed"
	}
	return ""
}

// takeUp returns the status of a cycle that is newly asked for, or nil. It takes the place of one that is running.
func (r *reconciler) takeUp(ctx context.Context, l *snapshot, pool cycle.Pool) (*v1.CycleStatus, error) {
	byUpdate, running := askedByUpdate(pool.ShturvalNodePool, l.record), pool.Status.Cycle
	if !byUpdate && !askedByHand(pool.ShturvalNodePool, l.record) {
		return nil, nil
	}
	next := &v1.CycleStatus{ID: ptr.Deref(running, v1.CycleStatus{}).ID, PoolGeneration: pool.Generation, StartTime: metav1.NewTime(r.clock.Now())}
	// An update replaces every node, and so meets a request that asks for nothing more.
	if ask := pool.Spec.Cycle; ask != nil && (!byUpdate || plain(ask)) {
		next.ID = ask.ID
	}
	var target cycle.Target
	err := cycle.Unreachable(pool.Name, l.unseen)
	if byUpdate {
		next.Update = l.record.Floor()
	}
	if err == nil && byUpdate {
		target, err = cycle.ForUpdate(ctx, l.api, l.inventory, pool, l.record.Kubernetes)
	} else if err == nil {
		target, err = cycle.ByHand(ctx, l.api, l.inventory, pool, *pool.Spec.Cycle)
	}
	problem, refused := errors.AsType[*report.Problem](err)
	switch {
	case err != nil && !refused:
		return nil, err
	// Whatever does not continue the running cycle is taken up once that has ended.
	case running.Active() && (refused || target.Owner == nil || target.Owner.String() != running.Owner):
		return nil, nil
	case refused && running != nil && running.Update == next.Update && running.PoolGeneration == next.PoolGeneration && running.Message == problem.Message:
		return nil, nil
	case refused:
		next.State, next.Reason, next.Message, next.EndTime = v1.CycleFailed, problem.Reason, report.Clip(problem.Message), &next.StartTime
	case target.Owner == nil:
		next.State, next.Message, next.EndTime = v1.CycleCompleted, fmt.Sprintf("No machine is below Kubernetes %s", l.record.Kubernetes), &next.StartTime
	default:
		return r.begin(ctx, l, pool, next, target)
	}
	return next, nil
}

func (r *reconciler) begin(ctx context.Context, l *snapshot, pool cycle.Pool, c *v1.CycleStatus, t cycle.Target) (*v1.CycleStatus, error) {
	warnings, err := cycle.Losses(ctx, r.clientset, l.api, pool, t.Owner)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings[:min(len(warnings), maxWarnings)] {
		c.Warnings = append(c.Warnings, report.Brief(warning))
	}
	if last := pool.Status.Cycle; last != nil && last.State != v1.CycleCompleted && last.Done > 0 {
		c.Resumed = last.Owner == t.Owner.String() && last.Template == t.Template && last.Kubernetes == t.Kubernetes
	}
	c.State, c.Owner, c.Template, c.Kubernetes = v1.CycleRunning, t.Owner.String(), t.Template, t.Kubernetes
	c.Size, c.Remaining, c.MaxSurge, c.MaxUnavailable = t.Size, t.Size, t.MaxSurge, t.MaxUnavailable
	return c, nil
}
