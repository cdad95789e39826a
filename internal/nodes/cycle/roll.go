package cycle

import (
	"cmp"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// roll replaces the machines of a MachineDeployment, which by itself only fills the places that we free.
func (p *planner) roll() {
	if !p.known {
		p.awaitAnswer()
		return
	}
	size := p.Status.Size
	// Somebody else's deletion near the end may bring a new machine too many.
	due := slices.Concat(p.old, p.worst(p.fresh, len(p.fresh)-size))
	leaving := withoutData(due)
	if p.Hold || p.Blocker != "" {
		leaving = nil
	}
	if p.callOff(leaving); p.Blocker != "" {
		p.waitFor("new machines to be possible: " + p.Blocker)
	}
	removed := p.letGo(leaving)
	stay := count(p.old, func(m *clusterapi.Machine) bool { return !slices.Contains(removed, m) })
	want := size + min(p.Status.MaxSurge, stay)
	if p.Hold || p.Blocker != "" {
		want = min(want, p.Owner.Replicas())
	}
	p.resize(removed, want)
	p.explain(leaving)
	p.awaitLeave(due)
	if !p.Hold && p.Change == nil && p.Status.WaitingFor == "" && len(p.old)+len(p.going) == 0 && len(p.fresh) == size {
		p.complete()
	}
}

// letGo starts the drains that the limits allow, and returns the machines that can be deleted.
// Until a new node has proved healthy, no old one goes, or a single one where nothing
// can be added first: without a surge, or where an earlier cycle's machines have taken that.
func (p *planner) letGo(leaving []*clusterapi.Machine) (removed []*clusterapi.Machine) {
	proved, allowance := slices.ContainsFunc(p.fresh, p.healthy), len(leaving)
	if !proved {
		begun := len(p.fresh) + len(p.going) + count(p.old, func(m *clusterapi.Machine) bool { return p.own(m) != nil })
		if allowance = 0; begun == 0 && len(p.old) >= p.Status.Size+p.Status.MaxSurge {
			allowance = 1
		}
	}
	spare := p.withinPlaces(count(slices.Concat(p.old, p.fresh), p.serves) - (p.Status.Size - p.Status.MaxUnavailable))
	// Those that are down go first, as they cost nothing.
	slices.SortStableFunc(leaving, func(a, b *clusterapi.Machine) int { return compareBool(p.serves(a), p.serves(b)) })
	for _, m := range leaving {
		switch {
		case p.operation(m) != nil:
			if p.empty(m) && (proved || len(p.fresh)+len(p.going)+len(removed) == 0) {
				removed = append(removed, m)
			}
		case allowance == 0, p.serves(m) && spare <= 0:
		case m.Node == nil:
			removed, allowance = append(removed, m), allowance-1
		default:
			if p.Drain, allowance = append(p.Drain, m), allowance-1; p.serves(m) {
				spare--
			}
		}
	}
	return removed
}

// serves is true for a node that counts as available, and that no operation has or waits for.
func (p *planner) serves(m *clusterapi.Machine) bool {
	return m.Node != nil && m.Node.Ready && p.operation(m) == nil && (p.healthy(m) || !p.isFresh(m))
}

func (p *planner) isFresh(m *clusterapi.Machine) bool {
	return len(p.fresh) > 0 && m.Set == p.fresh[0].Set
}

// resize deletes machines, and brings the replicas to want, or as near as the machines that stay allow.
func (p *planner) resize(removed []*clusterapi.Machine, want int) {
	want = max(want, len(p.old)+len(p.fresh)-len(removed))
	switch asked, seen := p.Owner.Paused(); {
	case !asked && want < p.Owner.Replicas():
		p.Change = clusterapi.Pause
	case !asked:
		if p.Remove = append(p.Remove, removed...); want > p.Owner.Replicas() {
			p.Change = clusterapi.Scale(want)
		}
		return
	case !seen:
	case len(removed) > 0, slices.ContainsFunc(p.going, func(m *clusterapi.Machine) bool { return !m.Deleting() }):
		p.Remove = append(p.Remove, removed...)
		p.Trim = p.Owner.Excess(p.Remove)
	default:
		if p.Trim = p.Owner.Excess(nil); len(p.Trim) == 0 && p.Owner.SetsSettled() {
			p.Change = clusterapi.Scale(want)
		}
	}
	p.waitFor("Cluster API to scale the pool down")
}

// worst picks n machines that the pool can best do without: those that are going already, then those with a flaw, then the newest.
// One with data comes last.
func (p *planner) worst(machines []*clusterapi.Machine, n int) []*clusterapi.Machine {
	sorted := slices.Clone(machines)
	slices.Reverse(sorted)
	slices.SortStableFunc(sorted, func(a, b *clusterapi.Machine) int {
		return cmp.Or(compareBool(holdsData(a), holdsData(b)), compareBool(p.own(a) == nil, p.own(b) == nil), compareBool(a.Node != nil, b.Node != nil),
			compareBool(p.operation(a) != nil, p.operation(b) != nil), compareBool(p.healthy(a), p.healthy(b)))
	})
	return sorted[:max(0, min(n, len(sorted)))]
}

// compareBool sorts false first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// explain says what the cycle waits for, unless that is known.
func (p *planner) explain(leaving []*clusterapi.Machine) {
	p.explainOwing(true)
	for _, m := range leaving {
		if op := p.own(m); op != nil && !p.empty(m) {
			p.waitFor("the drain: " + cmp.Or(report.Of(op.Status.Conditions).Message, "node "+op.Name+" is next"))
		}
	}
	for _, m := range p.Drain {
		p.waitFor("the drain: node " + m.Node.Name + " is next")
	}
	for _, m := range p.Remove {
		if !m.Deleting() {
			p.waitFor("a deletion: machine " + m.Name + " is next")
		}
	}
	if awaited := p.awaited(); awaited != "" {
		p.waitFor("a new node: " + awaited)
	}
	for _, m := range p.going {
		p.waitFor("a deletion: " + m.Trouble())
	}
	p.explainOwing(false)
	for _, m := range slices.Concat(p.old, p.fresh) {
		if op := p.operation(m); op != nil && p.own(m) == nil {
			p.waitFor("other work: " + budget.Busy(op.Name, op.Spec.Reason))
		}
	}
}
