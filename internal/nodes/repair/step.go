package repair

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// Snapshot is all that the next step depends on.
type Snapshot struct {
	Now        time.Time
	Inventory  *clusterapi.Inventory
	Candidates []*Candidate
	// Unseen says why the inventory has no machines. It is nil if they could be read.
	Unseen error
	// Unread says why the machines' volumes or MachineHealthChecks are not known.
	Unread     error
	Settings   v1.AutoRepair
	Pools      []v1.ShturvalNodePool
	Operations []v1.ShturvalNodeOperation
	Entries    []Entry
	Outages    Outages
	// Blockers says of each owner that is AtStake why it cannot get a new machine now, if so.
	Blockers map[*clusterapi.Owner]string
}

// AtStake returns the owners of which the next step could delete a machine, or decide to.
// Only with one does it need the machines' volumes and MachineHealthChecks.
func (s Snapshot) AtStake() (owners []*clusterapi.Owner) {
	for _, c := range s.Candidates {
		begun := func(e Entry) bool { return e.Open() && e.MachineUID == c.Machine.UID }
		if c.Machine != nil && !slices.Contains(owners, c.owner()) && (c.asked() || c.Off == "" && c.Overdue(s.Now) || slices.ContainsFunc(s.Entries, begun)) {
			owners = append(owners, c.owner())
		}
	}
	return owners
}

// Hold is the decision not to repair a candidate now.
type Hold struct {
	*Candidate
	Requested       bool
	Reason, Message string
}

// Removal is a machine to delete.
type Removal struct {
	*Candidate
	How clusterapi.Removal
}

// Step is what happens now. Entries and Outages go on record first, and the rest follows in the order of the fields.
type Step struct {
	Entries []Entry
	Outages Outages
	Held    []Hold
	// Recheck is when the next symptom is due. It may be zero.
	Recheck time.Time

	// Hooks says which machines get, or lose, the hook that keeps a deletion by hand for our drain.
	Hooks map[*clusterapi.Machine]bool
	// Spare has the operations whose nodes were given up, and stay after all.
	Spare []*v1.ShturvalNodeOperation
	End   []*v1.ShturvalNodeOperation
	Drain []*Candidate
	// Remove has the machines to delete. Their nodes are drained, if they have any.
	Remove []Removal
	// ForceDelete has the indexes of the entries whose machines are now known to be off.
	ForceDelete []int
}

type planner struct {
	Snapshot
	Step
	operations        map[string]*v1.ShturvalNodeOperation
	byMachine, byNode map[types.UID]*Candidate
	counts            counts
}

// Next decides on each candidate that is due, and follows the repairs that have begun.
func Next(s Snapshot) Step {
	p := &planner{
		Snapshot: s, Step: Step{Entries: slices.Clone(s.Entries), Hooks: map[*clusterapi.Machine]bool{}},
		operations: map[string]*v1.ShturvalNodeOperation{}, byMachine: map[types.UID]*Candidate{}, byNode: map[types.UID]*Candidate{},
	}
	for i := range s.Operations {
		p.operations[s.Operations[i].Name] = &s.Operations[i]
	}
	for _, candidate := range s.Candidates {
		if candidate.Machine != nil {
			p.byMachine[candidate.Machine.UID] = candidate
		}
		if candidate.Node != nil {
			p.byNode[candidate.Node.UID] = candidate
		}
	}
	p.counts = p.count()
	p.Step.Outages = p.counts.outages(s.Outages, s.Now)
	for _, candidate := range p.due() {
		p.decide(candidate)
	}
	// A repair that begins now is acted on in the next step, when it is on record.
	for i := len(p.Step.Entries) - len(s.Entries); i < len(p.Step.Entries); i++ {
		switch e := &p.Step.Entries[i]; {
		case !e.Open():
		case s.Unseen != nil, s.Inventory.Paused():
			p.followBlind(e)
		default:
			p.follow(i, e)
			e.Message = report.Brief(e.Message)
		}
	}
	p.tidy()
	return p.Step
}

// due returns the candidates that wait for a decision. Those that are down come first, as their repair takes no room in the budget.
func (p *planner) due() (due []*Candidate) {
	for _, candidate := range p.Candidates {
		switch {
		case p.entryOf(candidate) != nil:
		case candidate.asked(), candidate.Overdue(p.Now):
			due = append(due, candidate)
		}
		if candidate.Cause != "" && !candidate.Overdue(p.Now) {
			p.recheckAt(candidate.Due)
		}
	}
	rank := func(candidate *Candidate) int {
		return slices.Index([]bool{candidate.down() && candidate.asked(), candidate.down(), candidate.asked(), true}, true)
	}
	slices.SortStableFunc(due, func(a, b *Candidate) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Due.Compare(b.Due)) })
	return due
}

func (p *planner) recheckAt(t time.Time) {
	if p.Recheck.IsZero() || t.Before(p.Recheck) {
		p.Recheck = t
	}
}

func (p *planner) entryOf(candidate *Candidate) *Entry {
	for i, e := range p.Step.Entries {
		if e.Open() && (candidate.Machine != nil && e.MachineUID == candidate.Machine.UID || candidate.Node != nil && e.NodeUID == candidate.Node.UID) {
			return &p.Step.Entries[i]
		}
	}
	return nil
}

func (p *planner) operation(candidate *Candidate) *v1.ShturvalNodeOperation {
	if candidate.Node == nil {
		return nil
	}
	return p.operations[candidate.Node.Name]
}

func (p *planner) decide(candidate *Candidate) {
	cause, what := v1.CauseRequested, "a repair of "+candidate.Name()+" is asked for"
	if !candidate.asked() {
		cause, what = candidate.Cause, fmt.Sprintf("%s since %s", candidate.Text, candidate.Since.UTC().Format(time.DateTime+" MST"))
	}
	if reason, why := p.limit(candidate); reason != "" {
		p.Held = append(p.Held, Hold{candidate, candidate.asked(), reason, report.Brief(fmt.Sprintf("Not repaired: %s, but %s", what, why))})
		return
	}
	e := Entry{
		Repair:     v1.Repair{Machine: candidate.Machine.Name, Cause: cause, State: v1.RepairRunning, Message: report.Brief("Replacing the machine, as " + what), StartTime: metav1.NewTime(p.Now)},
		MachineUID: candidate.Machine.UID, Owner: candidate.owner().String(), Group: candidate.group(), ControlPlane: candidate.controlPlane(),
	}
	if candidate.Node != nil {
		e.Node, e.NodeUID = candidate.Node.Name, candidate.Node.UID
	}
	if candidate.Pool != nil {
		e.Pool = candidate.Pool.Name
	}
	p.Step.Entries = slices.Insert(p.Step.Entries, 0, e)
}

// tidy ends the operations that no repair wants, and keeps a hook on exactly the machines that a person has asked to be repaired.
func (p *planner) tidy() {
	for i, op := range p.Operations {
		if op.Spec.Reason != v1.OperationRepair || op.Status.Step == v1.StepAwaitingWorkloads || p.wanted(op) {
			continue
		}
		if candidate := p.byNode[op.Spec.NodeUID]; op.Status.Step.RemovesMachine() && candidate != nil && !candidate.deleting() {
			p.Spare = append(p.Spare, &p.Operations[i])
		}
		p.End = append(p.End, &p.Operations[i])
	}
	for _, candidate := range p.byMachine {
		want := candidate.asked() && candidate.Node != nil && candidate.owner() != nil
		if want {
			e, op := p.entryOf(candidate), p.operation(candidate)
			want = (e == nil || e.GivenUp.IsZero()) && (op == nil || !op.Status.Step.RemovesMachine())
		}
		if want != candidate.Machine.Hooked(clusterapi.RepairHook) {
			p.Hooks[candidate.Machine] = want
		}
	}
}

// wanted is true while an operation has a place to keep. That of a failed repair passes it on to the repair of a later node.
func (p *planner) wanted(op v1.ShturvalNodeOperation) bool {
	i := slices.IndexFunc(p.Step.Entries, func(e Entry) bool { return e.Open() && e.NodeUID == op.Spec.NodeUID })
	if i < 0 || p.Step.Entries[i].State == v1.RepairRunning {
		return i >= 0
	}
	failed := p.Step.Entries[i]
	return !slices.ContainsFunc(p.Step.Entries[:i], func(e Entry) bool {
		successor := p.byNode[e.NodeUID]
		return e.Open() && e.Owner == failed.Owner && successor != nil && successor.Node.Created.After(failed.NewestSibling.Time)
	})
}
