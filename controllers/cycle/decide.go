package cycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// poolSnapshot is all that is decided on for one pool.
type poolSnapshot struct {
	*snapshot
	pool cycle.Pool
	now  time.Time
	// request is nil unless a new cycle is to be taken up now.
	request *request
	// owner and blocker belong to the active cycle. owner is nil if it is deleted, or cannot be seen.
	owner   *clusterapi.Owner
	blocker string
}

// request is a cycle that is newly asked for.
type request struct {
	byUpdate bool
	target   cycle.Target
	refusal  *report.Problem
	losses   []string
}

// displaces is false for what does not continue the running cycle. That is taken up once the running one has ended.
func (r request) displaces(running *v1.CycleStatus) bool {
	return !running.Active() || r.refusal == nil && r.target.Owner != nil && r.target.Owner.String() == running.Owner
}

type decision struct {
	// status is nil if it stays. With a step, it is the one for the case that the step is not taken.
	status *v1.CycleStatus
	step   *cycle.Step
	end    []v1.ShturvalNodeOperation
}

// decide reads no client and no clock. A new cycle is only written down, and acted on in the next reconcile.
func decide(s poolSnapshot) decision {
	switch {
	case s.request != nil:
		return decision{status: s.takeUp()}
	case s.pool.Status.Cycle.Active():
		return s.run()
	}
	return decision{}
}

func (s poolSnapshot) takeUp() *v1.CycleStatus {
	last, t := s.pool.Status.Cycle, s.request.target
	c := &v1.CycleStatus{ID: ptr.Deref(last, v1.CycleStatus{}).ID, PoolGeneration: s.pool.Generation, StartTime: metav1.NewTime(s.now)}
	// An update replaces every node, and so meets a request that asks for nothing more.
	if ask := s.pool.Spec.Cycle; ask != nil && (!s.request.byUpdate || plain(ask)) {
		c.ID = ask.ID
	}
	if s.request.byUpdate {
		c.Update = s.record.Floor()
	}
	switch refusal := s.request.refusal; {
	case refusal != nil && last != nil && last.Update == c.Update && last.PoolGeneration == c.PoolGeneration && last.Message == refusal.Message:
		return nil
	case refusal != nil:
		c.State, c.Reason, c.Message, c.EndTime = v1.CycleFailed, refusal.Reason, report.Clip(refusal.Message), &c.StartTime
	case t.Owner == nil:
		c.State, c.Message, c.EndTime = v1.CycleCompleted, fmt.Sprintf("No machine is below Kubernetes %s", s.record.Kubernetes), &c.StartTime
	default:
		for _, warning := range s.request.losses[:min(len(s.request.losses), maxWarnings)] {
			c.Warnings = append(c.Warnings, report.Brief(warning))
		}
		if last != nil && last.State != v1.CycleCompleted && last.Done > 0 {
			c.Resumed = last.Owner == t.Owner.String() && last.Template == t.Template && last.Kubernetes == t.Kubernetes
		}
		c.State, c.Owner, c.Template, c.Kubernetes = v1.CycleRunning, t.Owner.String(), t.Template, t.Kubernetes
		c.Size, c.Remaining, c.MaxSurge, c.MaxUnavailable = t.Size, t.Size, t.MaxSurge, t.MaxUnavailable
	}
	return c
}

func (s poolSnapshot) run() decision {
	c, why := s.pool.Status.Cycle.DeepCopy(), withdrawn(s.pool.ShturvalNodePool, s.record)
	d, hold := decision{status: c}, c.Update != "" && !s.record.Replacing(s.pool.Name) && why == ""
	switch {
	case why != "" && c.State != v1.CycleStopping:
		cycle.Stop(c, v1.ReasonCancelled, why)
	case s.unseen != nil:
		if c.WaitingFor, c.Awaited = report.Brief("the management cluster: "+s.unseen.Error()), nil; hold || c.State == v1.CycleStopping {
			// Those that are given up stay, unless the owner is gone for good.
			d.end = slices.DeleteFunc(s.operations(), func(op v1.ShturvalNodeOperation) bool { return op.Status.Machine != nil })
		}
	// No operation may outlast its cycle, as nothing would end it.
	case s.owner == nil && len(s.operations()) > 0:
		d.end = s.operations()
	case s.owner == nil:
		c.State, c.Reason, c.Message, c.WaitingFor = v1.CycleFailed, v1.ReasonChangedByOthers, c.Owner+" is deleted", ""
		c.EndTime = new(metav1.NewTime(s.now))
	default:
		step := cycle.Next(cycle.Snapshot{
			Now: s.now, Timeout: s.update.Spec.Nodes.Timeout.Duration, Soak: s.update.Spec.Nodes.Soak.Duration, Hold: hold,
			Pool: s.pool, Owner: s.owner, Operations: s.Operations, Blocker: s.blocker, Skew: s.inventory.Skew(s.owner, c.Kubernetes),
		})
		// The cause of a failure goes on record before its traces are cleared away.
		if step.Status.Reason != c.Reason {
			cycle.Stop(c, step.Status.Reason, step.Status.Message)
		} else {
			d.step = &step
		}
	}
	return d
}

func (s poolSnapshot) operations() []v1.ShturvalNodeOperation {
	return slices.DeleteFunc(slices.Clone(s.Operations), func(op v1.ShturvalNodeOperation) bool { return !metav1.IsControlledBy(&op, s.pool) })
}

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
