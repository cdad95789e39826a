package cycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// deadline is how long a cycle may take.
const deadline = 30 * 24 * time.Hour

// Snapshot is all that the next step of an active cycle depends on.
type Snapshot struct {
	Now time.Time
	// Timeout is how long a new node may take, and Soak how long it must be Ready to count.
	Timeout, Soak time.Duration
	// Hold is true while the update that has asked for the cycle is paused.
	Hold bool

	Pool       Pool
	Owner      *clusterapi.Owner
	Operations []v1.ShturvalNodeOperation
	// Blocker says why no machine can be created now. Skew is set too if the cause is the control plane's version.
	Blocker, Skew string
}

// Step is what a cycle does now, in the order of its fields.
type Step struct {
	// Status is the cycle's, afterwards.
	Status v1.CycleStatus

	// End has the operations that are over, or are called off.
	End []*v1.ShturvalNodeOperation
	// Handovers has those that go on without their machine.
	Handovers []Handover
	// Hook has the machines that a KubeadmControlPlane must not drain by itself.
	Hook []*clusterapi.Machine
	// Remove has the machines to delete. Their nodes are drained, if they have any.
	Remove []*clusterapi.Machine
	Trim   map[*clusterv1.MachineSet]int
	// Change is for the owner. It may be nil. Borrows is true if it gives the owner the cycle's blueprint.
	Change  clusterapi.Change
	Borrows bool
	// Drain has the machines whose nodes get an operation.
	Drain []*clusterapi.Machine
}

// planner sorts the owner's machines, and builds the step.
type planner struct {
	Snapshot
	Step
	operations map[string]*v1.ShturvalNodeOperation
	members    map[string]bool
	// old and fresh are the machines that are not being deleted, oldest first. going are the others.
	old, fresh, going []*clusterapi.Machine
	// known is false until Cluster API has told the old machines from the new.
	known bool
}

// Next decides what a cycle does now. It reads no client and no clock.
func Next(s Snapshot) Step {
	p := newPlanner(s)
	p.finishRemovals()
	savedSpec, _ := s.Owner.SavedSpec()
	borrowed := savedSpec.Cycle == p.identity()
	if p.Status.State != v1.CycleStopping {
		p.noteSetback()
		p.watchOver(borrowed)
	}
	switch {
	case p.Status.State == v1.CycleStopping:
		p.stop(savedSpec)
	case !borrowed && p.allDone():
		p.complete()
	case !borrowed:
		p.borrow()
	case s.Owner.ControlPlane != nil:
		p.followControlPlane()
	default:
		p.roll()
	}
	p.Status.WaitingFor = report.Brief(p.Status.WaitingFor)
	return p.Step
}

func newPlanner(s Snapshot) *planner {
	p := &planner{Snapshot: s, Step: Step{Status: *s.Pool.Status.Cycle.DeepCopy()}, operations: map[string]*v1.ShturvalNodeOperation{}, members: map[string]bool{}}
	p.Status.WaitingFor = ""
	for i := range s.Operations {
		p.operations[s.Operations[i].Name] = &s.Operations[i]
	}
	for _, name := range s.Pool.Nodes {
		p.members[name] = true
	}
	outdated := s.Owner.Outdated
	if p.known = s.Owner.ControlPlane != nil; !p.known {
		set := s.Owner.CurrentSet()
		p.known, outdated = set != nil, func(m *clusterapi.Machine) bool { return set == nil || m.Set != set.Name }
	}
	for _, m := range s.Owner.Machines {
		switch op := p.operation(m); {
		case m.Deleting(), op != nil && op.Status.Step.RemovesMachine() && op.Status.Machine.UID == m.UID:
			p.going = append(p.going, m)
		case outdated(m):
			p.old = append(p.old, m)
		default:
			p.fresh = append(p.fresh, m)
		}
	}
	return p
}

func (p *planner) identity() string {
	return fmt.Sprintf("%s/%d/%d", p.Pool.Name, p.Status.PoolGeneration, p.Status.StartTime.Unix())
}

func (p *planner) blueprint() clusterapi.Blueprint {
	return clusterapi.Blueprint{Template: p.Status.Template, Kubernetes: p.Status.Kubernetes}
}

// operation returns that of a machine's node, for any reason, or nil.
func (p *planner) operation(m *clusterapi.Machine) *v1.ShturvalNodeOperation {
	if m.Node == nil {
		return nil
	}
	op := p.operations[m.Node.Name]
	// A new node may have the name of one that was replaced.
	if op != nil && op.Spec.Reason == v1.OperationReplace && op.Status.Machine != nil && op.Status.Machine.UID != m.UID {
		return nil
	}
	return op
}

// own returns the cycle's operation on a machine's node, or nil.
func (p *planner) own(m *clusterapi.Machine) *v1.ShturvalNodeOperation {
	if op := p.operation(m); op != nil && op.Spec.Reason == v1.OperationReplace {
		return op
	}
	return nil
}

// empty is true for a machine that can be deleted without a further drain.
func (p *planner) empty(m *clusterapi.Machine) bool {
	return m.Node == nil || operation.Drained(p.own(m))
}

// flaw says why a new machine has not proved healthy, or returns "".
func (p *planner) flaw(m *clusterapi.Machine) string {
	switch trouble := m.Trouble(); {
	case trouble != "":
		return trouble
	case m.Node.Behind(p.Status.Kubernetes), m.Node.Ahead(p.Status.Kubernetes):
		return fmt.Sprintf("node %s runs Kubernetes %s, and not %s", m.Node.Name, m.Node.Kubelet, p.Status.Kubernetes)
	case !p.members[m.Node.Name]:
		return fmt.Sprintf("node %s lacks the labels that the pool selects", m.Node.Name)
	case p.Now.Sub(m.Node.ReadyChanged) < p.Soak:
		return fmt.Sprintf("node %s must stay Ready for %s", m.Node.Name, p.Soak)
	}
	return ""
}

func (p *planner) healthy(m *clusterapi.Machine) bool { return p.flaw(m) == "" }

func count(machines []*clusterapi.Machine, is func(*clusterapi.Machine) bool) (n int) {
	for _, m := range machines {
		if is(m) {
			n++
		}
	}
	return n
}

// waitFor keeps the first cause.
func (p *planner) waitFor(cause string) { p.Status.WaitingFor = cmp.Or(p.Status.WaitingFor, cause) }

// finishRemovals sees each node that was given up to its end, whatever else the cycle does. A control plane keeps its place until its successor is there.
func (p *planner) finishRemovals() {
	joined := count(p.Owner.Machines, func(m *clusterapi.Machine) bool { return m.Node != nil })
	var owing []*v1.ShturvalNodeOperation
	for i, op := range p.Operations {
		gone := op.Status.Machine
		if op.Spec.Reason != v1.OperationReplace || gone == nil || gone.Owner != p.Status.Owner || !op.Status.Step.RemovesMachine() {
			continue
		}
		if j := slices.IndexFunc(p.going, func(m *clusterapi.Machine) bool { return m.UID == gone.UID }); j >= 0 {
			p.Remove = append(p.Remove, p.going[j])
		} else if !op.Status.Workloads.Empty() {
			owing = append(owing, &p.Operations[i])
		} else if !gone.ControlPlane || joined >= p.Status.Size || p.Status.State == v1.CycleStopping {
			p.End = append(p.End, &p.Operations[i])
		}
	}
	p.handOver(owing)
}

// callOff ends the cycle's drains, but for those of the given machines.
func (p *planner) callOff(spared []*clusterapi.Machine) {
	for _, m := range p.Owner.Machines {
		if op := p.own(m); op != nil && !op.Status.Step.RemovesMachine() && !slices.Contains(spared, m) {
			p.End = append(p.End, op)
		}
	}
}

// borrow begins the cycle. A control plane starts to roll at once, so its hooks come first.
func (p *planner) borrow() {
	asked, _ := p.Owner.Paused()
	switch {
	case asked:
		p.resize(nil, p.Owner.Replicas())
	case p.Hold:
	case p.Status.Size != p.Owner.Size():
		p.Status.Size = p.Owner.Size()
		p.Status.Remaining, p.Status.MaxSurge = p.Status.Size, max(p.Status.MaxSurge, 1-p.Status.MaxUnavailable)
	default:
		if p.Owner.ControlPlane != nil {
			p.Hook = p.Owner.Machines
		}
		p.Change = clusterapi.Borrow(p.identity(), p.blueprint(), p.Status.Update == "" && !p.Status.Resumed)
		p.Borrows = true
	}
	p.waitFor("Cluster API to take up the new template")
}

// awaitAnswer ends our pause, in which Cluster API answers no change of the spec.
func (p *planner) awaitAnswer() {
	if asked, _ := p.Owner.Paused(); asked {
		p.resize(nil, p.Owner.Replicas())
	}
	p.waitFor("Cluster API to answer")
}

func (p *planner) end(state v1.CycleState) {
	p.Status.State, p.Status.EndTime = state, new(metav1.NewTime(p.Now))
	p.Status.WaitingFor, p.Status.InFlight, p.Status.Remaining = "", 0, p.Status.Size-p.Status.Done
	p.Status.EstimatedEndTime, p.Status.Pace, p.Status.Awaited, p.Status.Setback = nil, nil, nil, nil
}

// allDone is true once the status says so. That comes before the saved spec is given back, or a crash between the two would begin the cycle anew.
func (p *planner) allDone() bool {
	return p.Pool.Status.Cycle.Done == p.Status.Size && p.Status.Size > 0
}

func (p *planner) complete() {
	if !p.allDone() && p.Status.Size > 0 {
		return
	}
	if _, borrowed := p.Owner.SavedSpec(); borrowed {
		p.Change = clusterapi.GiveBack(true)
	}
	p.Status.Message = fmt.Sprintf("Every node is from template %s", p.Status.Template)
	p.end(v1.CycleCompleted)
}
