package cycle

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// stop gives the owner back what a cycle that will not finish has borrowed.
func (p *planner) stop(savedSpec clusterapi.SavedSpec) {
	switch {
	// Whoever has set the replicas has had Cluster API choose the machines that go.
	case savedSpec.Cycle == "", p.Owner.ControlPlane != nil, savedSpec.Replicas != p.Owner.Replicas():
		p.callOff(nil)
	case !p.known:
		p.awaitAnswer()
	case p.stuck():
		p.Change = clusterapi.GiveBack(false)
		p.Status.Message += fmt.Sprintf(". %s keeps %d replicas and the strategy OnDelete, as no node can be drained", p.Owner, p.Owner.Replicas())
		p.waitFor("the work on its nodes to end")
	default:
		p.shrink(savedSpec)
	}
	for _, m := range p.going {
		if p.Owner.ControlPlane == nil || !m.Hooked(clusterapi.CycleHook) {
			p.waitFor("a deletion: " + m.Trouble())
		}
	}
	if slices.ContainsFunc(p.Owner.Machines, func(m *clusterapi.Machine) bool { return p.own(m) != nil }) {
		p.waitFor("the work on its nodes to end")
	}
	if p.Status.WaitingFor == "" {
		p.giveUp(savedSpec)
	}
}

// stuck is true if the surge cannot be taken away: its drain is past its own deadline, or every machine that could go has data.
func (p *planner) stuck() bool {
	return slices.ContainsFunc(p.surplus(), func(m *clusterapi.Machine) bool {
		op := p.own(m)
		return holdsData(m) || op != nil && op.DeletionTimestamp == nil && report.Of(op.Status.Conditions).IsStalled()
	})
}

// surplus picks the machines above the pool's size: those without a node first, then new ones, and last those with data.
func (p *planner) surplus() []*clusterapi.Machine {
	all := slices.Concat(p.worst(p.fresh, len(p.fresh)), p.worst(p.old, len(p.old)))
	slices.SortStableFunc(all, func(a, b *clusterapi.Machine) int {
		return cmp.Or(compareBool(holdsData(a), holdsData(b)), compareBool(a.Node != nil, b.Node != nil))
	})
	return all[:max(len(all)-p.Owner.Size(), 0)]
}

// shrink takes the surge away. If no new machine has proved healthy, the former template comes back.
func (p *planner) shrink(savedSpec clusterapi.SavedSpec) {
	leaving := p.surplus()
	if len(leaving) == 0 {
		leaving = slices.DeleteFunc(slices.Clone(p.old), func(m *clusterapi.Machine) bool { return m.Set != savedSpec.Abandoned })
	}
	if p.Hold && len(leaving) > 0 {
		p.waitFor("the update to go on")
		leaving = slices.DeleteFunc(leaving, func(m *clusterapi.Machine) bool { return m.Node != nil })
	}
	p.awaitLeave(leaving)
	leaving = withoutData(leaving)
	p.callOff(leaving)
	var removed []*clusterapi.Machine
	for _, m := range leaving {
		if p.empty(m) {
			removed = append(removed, m)
		} else if p.operation(m) == nil {
			p.Drain = append(p.Drain, m)
		}
	}
	p.resize(removed, savedSpec.Size)
	if len(leaving) > 0 {
		p.explain(leaving)
	}
	for _, m := range leaving {
		p.waitFor("machine " + m.Name + " to leave")
	}
	if p.Status.WaitingFor == "" && p.shouldRevert(savedSpec) {
		p.Change = clusterapi.Revert
		p.waitFor("Cluster API to take up the former template")
	}
}

// shouldRevert keeps a newer version whose machines work, as Cluster API may be unable to create those of the older one.
func (p *planner) shouldRevert(savedSpec clusterapi.SavedSpec) bool {
	untouched := p.Owner.Blueprint() == p.blueprint() && savedSpec.Abandoned == "" && (savedSpec.Forced || savedSpec.Former != p.blueprint())
	harmless := p.Status.Reason == v1.ReasonMachinesNotComing || savedSpec.Former.Kubernetes == p.Status.Kubernetes
	return untouched && harmless && !slices.ContainsFunc(p.fresh, p.healthy)
}

func (p *planner) giveUp(savedSpec clusterapi.SavedSpec) {
	s := &p.Status
	if savedSpec.Cycle != "" {
		finished := len(p.old)+len(p.going) == 0
		switch p.Change = clusterapi.GiveBack(finished); {
		case savedSpec.Abandoned != "":
			s.Done, s.Message = 0, s.Message+fmt.Sprintf(". %s is back on template %s", p.Owner, savedSpec.Former.Template)
		case finished:
		case p.Owner.ControlPlane != nil:
			s.Message += ". The next machine that " + p.Owner.String() + " deletes is held, and keeps serving. While its version is half changed, Cluster API creates no worker"
		default:
			s.Message += ". " + p.Owner.String() + " keeps the strategy OnDelete while it has old machines"
		}
	}
	if p.end(v1.CycleFailed); s.Reason == v1.ReasonCancelled {
		s.State = v1.CycleCancelled
	}
}
