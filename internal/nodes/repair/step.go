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

// Situation is all that the next step depends on.
type Situation struct {
	Now      time.Time
	Fleet    *clusterapi.Fleet
	Patients []*Patient
	// Unseen says why the fleet has no machines. It is nil if they could be read.
	Unseen error
	// Unread says why the machines' volumes or MachineHealthChecks are not known.
	Unread     error
	Settings   v1.AutoRepair
	Pools      []v1.ShturvalNodePool
	Operations []v1.ShturvalNodeOperation
	Entries    []Entry
	Outages    Outages
	// Obstacle says why an owner cannot get a new machine now.
	Obstacle func(*clusterapi.Owner) string
}

// AtStake is true if the next step could begin or carry out a repair. Only then does it need the machines' volumes and MachineHealthChecks.
func (s Situation) AtStake() bool {
	return slices.ContainsFunc(s.Entries, func(e Entry) bool { return e.Open() && !e.Buried }) ||
		slices.ContainsFunc(s.Patients, func(p *Patient) bool { return p.Machine != nil && (p.asked() || p.Off == "" && p.Overdue(s.Now)) })
}

// Hold is the decision not to repair a patient now.
type Hold struct {
	*Patient
	Requested       bool
	Reason, Message string
}

// Removal is a machine to delete.
type Removal struct {
	*Patient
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
	Drain []*Patient
	// Remove has the machines to delete. Their nodes are drained, if they have any.
	Remove []Removal
	// Bury has the indexes of the entries whose machines are now known to be off.
	Bury []int
}

type planner struct {
	Situation
	Step
	operations        map[string]*v1.ShturvalNodeOperation
	byMachine, byNode map[types.UID]*Patient
	census            census
}

// Next decides on each patient that is due, and follows the repairs that have begun.
func Next(s Situation) Step {
	p := &planner{
		Situation: s, Step: Step{Entries: slices.Clone(s.Entries), Hooks: map[*clusterapi.Machine]bool{}},
		operations: map[string]*v1.ShturvalNodeOperation{}, byMachine: map[types.UID]*Patient{}, byNode: map[types.UID]*Patient{},
	}
	for i := range s.Operations {
		p.operations[s.Operations[i].Name] = &s.Operations[i]
	}
	for _, patient := range s.Patients {
		if patient.Machine != nil {
			p.byMachine[patient.Machine.UID] = patient
		}
		if patient.Node != nil {
			p.byNode[patient.Node.UID] = patient
		}
	}
	p.census = p.takeCensus()
	p.Step.Outages = p.census.outages(s.Outages, s.Now)
	for _, patient := range p.due() {
		p.decide(patient)
	}
	// A repair that begins now is acted on in the next step, when it is on record.
	for i := len(p.Step.Entries) - len(s.Entries); i < len(p.Step.Entries); i++ {
		switch e := &p.Step.Entries[i]; {
		case !e.Open():
		case s.Unseen != nil, s.Fleet.Paused():
			p.followBlind(e)
		default:
			p.follow(i, e)
			e.Message = report.Brief(e.Message)
		}
	}
	p.tidy()
	return p.Step
}

// due returns the patients that wait for a decision. Those that are down come first, as their repair takes no room in the budget.
func (p *planner) due() (due []*Patient) {
	for _, patient := range p.Patients {
		switch {
		case p.entryOf(patient) != nil:
		case patient.asked(), patient.Overdue(p.Now):
			due = append(due, patient)
		}
		if patient.Cause != "" && !patient.Overdue(p.Now) {
			p.recheckAt(patient.Due)
		}
	}
	rank := func(patient *Patient) int {
		return slices.Index([]bool{patient.down() && patient.asked(), patient.down(), patient.asked(), true}, true)
	}
	slices.SortStableFunc(due, func(a, b *Patient) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Due.Compare(b.Due)) })
	return due
}

func (p *planner) recheckAt(t time.Time) {
	if p.Recheck.IsZero() || t.Before(p.Recheck) {
		p.Recheck = t
	}
}

func (p *planner) entryOf(patient *Patient) *Entry {
	for i, e := range p.Step.Entries {
		if e.Open() && (patient.Machine != nil && e.MachineUID == patient.Machine.UID || patient.Node != nil && e.NodeUID == patient.Node.UID) {
			return &p.Step.Entries[i]
		}
	}
	return nil
}

func (p *planner) operation(patient *Patient) *v1.ShturvalNodeOperation {
	if patient.Node == nil {
		return nil
	}
	return p.operations[patient.Node.Name]
}

func (p *planner) decide(patient *Patient) {
	cause, what := v1.CauseRequested, "a repair of "+patient.Name()+" is asked for"
	if !patient.asked() {
		cause, what = patient.Cause, fmt.Sprintf("%s since %s", patient.Text, patient.Since.UTC().Format(time.DateTime+" MST"))
	}
	if reason, why := p.brake(patient); reason != "" {
		p.Held = append(p.Held, Hold{patient, patient.asked(), reason, report.Brief(fmt.Sprintf("Not repaired: %s, but %s", what, why))})
		return
	}
	e := Entry{
		Repair:     v1.Repair{Machine: patient.Machine.Name, Cause: cause, State: v1.RepairRunning, Message: report.Brief("Replacing the machine, as " + what), StartTime: metav1.NewTime(p.Now)},
		MachineUID: patient.Machine.UID, Owner: patient.owner().String(), Group: patient.group(), ControlPlane: patient.controlPlane(),
	}
	if patient.Node != nil {
		e.Node, e.NodeUID = patient.Node.Name, patient.Node.UID
	}
	if patient.Pool != nil {
		e.Pool = patient.Pool.Name
	}
	p.Step.Entries = slices.Insert(p.Step.Entries, 0, e)
}

// tidy ends the operations that no repair wants, and keeps a hook on exactly the machines that a person has asked to be repaired.
func (p *planner) tidy() {
	for i, op := range p.Operations {
		if op.Spec.Reason != v1.OperationRepair || op.Status.Step == v1.StepAwaitingWorkloads || p.wanted(op) {
			continue
		}
		if patient := p.byNode[op.Spec.NodeUID]; op.Status.Step.RemovesMachine() && patient != nil && !patient.deleting() {
			p.Spare = append(p.Spare, &p.Operations[i])
		}
		p.End = append(p.End, &p.Operations[i])
	}
	for _, patient := range p.byMachine {
		want := patient.asked() && patient.Node != nil && patient.owner() != nil
		if want {
			e, op := p.entryOf(patient), p.operation(patient)
			want = (e == nil || e.GivenUp.IsZero()) && (op == nil || !op.Status.Step.RemovesMachine())
		}
		if want != patient.Machine.Hooked(clusterapi.RepairHook) {
			p.Hooks[patient.Machine] = want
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
