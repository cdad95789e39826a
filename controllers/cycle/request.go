package cycle

import (
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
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
