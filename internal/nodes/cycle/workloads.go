package cycle

import (
	"cmp"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// Handover moves on the operation of a machine that is gone, and whose workloads are yet to be seen back.
type Handover struct {
	Operation *v1.ShturvalNodeOperation
	// Due is false while the node that takes its place has yet to come. Successor is that node, unless the cycle stops without one.
	Due       bool
	Successor string
}

// handOver pairs the machines that are gone with the new ones, both in their order.
// The wait for the workloads begins only then, as they may have had no room so far.
func (p *planner) handOver(gone []*v1.ShturvalNodeOperation) {
	healthy := slices.DeleteFunc(slices.Clone(p.fresh), func(m *clusterapi.Machine) bool { return !p.healthy(m) })
	slices.SortStableFunc(gone, func(a, b *v1.ShturvalNodeOperation) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	paired := p.Status.Size - len(p.old) - len(p.going) - len(gone)
	taken := map[string]bool{}
	for _, op := range p.owing() {
		taken[op.Status.Machine.Successor] = true
	}
	for i, op := range gone {
		h := Handover{Operation: op, Due: p.Status.State == v1.CycleStopping}
		if next := max(0, paired+i); next < len(healthy) {
			// Machines do not always come up in the order of their creation.
			order := slices.Concat(healthy[next:], healthy[:next])
			free := slices.IndexFunc(order, func(m *clusterapi.Machine) bool { return !taken[m.Node.Name] })
			h.Due, h.Successor = true, order[max(0, free)].Node.Name
			taken[h.Successor] = true
		}
		p.Handovers = append(p.Handovers, h)
	}
}

// underWay returns the cycle's operations, also those whose machine is gone.
func (p *planner) underWay() (operations []*v1.ShturvalNodeOperation) {
	for _, m := range p.Owner.Machines {
		if op := p.own(m); op != nil && op.Status.Machine == nil {
			operations = append(operations, op)
		}
	}
	return append(operations, p.owing()...)
}

// owing returns the operations whose node is given up, and whose workloads have not been seen back.
func (p *planner) owing() (operations []*v1.ShturvalNodeOperation) {
	for i, op := range p.Operations {
		if gone := op.Status.Machine; op.Spec.Reason == v1.OperationReplace && gone != nil && gone.Owner == p.Status.Owner && !op.Status.Workloads.Empty() {
			operations = append(operations, &p.Operations[i])
		}
	}
	return operations
}

// withinPlaces limits how many more nodes may go. One whose workloads are not back keeps its place, though a new node stands in it.
func (p *planner) withinPlaces(spare int) int {
	switch {
	case p.Status.Setback != nil:
		return 0
	case len(p.owing()) > 0:
		return min(spare, p.Status.MaxSurge+p.Status.MaxUnavailable-len(p.underWay()))
	}
	return spare
}

// noteSetback shows an operation that has stalled. The cycle does not end for it, and so goes on by itself.
func (p *planner) noteSetback() {
	p.Status.Setback = nil
	for _, op := range p.underWay() {
		if outcome := report.Of(op.Status.Conditions); outcome.IsStalled() && op.Status.Step.Admitted() && op.DeletionTimestamp == nil {
			p.Status.Setback = &v1.CycleSetback{Reason: outcome.Reason, Message: outcome.Message}
			return
		}
	}
}

// explainOwing says which workloads the cycle waits for.
func (p *planner) explainOwing(waiting bool) {
	for _, op := range p.owing() {
		if waiting == (op.Status.Step == v1.StepAwaitingWorkloads) {
			p.waitFor("the workloads: " + cmp.Or(report.Of(op.Status.Conditions).Message, "node "+op.Name+" has left"))
		}
	}
}
