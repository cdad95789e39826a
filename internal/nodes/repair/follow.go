package repair

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// follow takes a repair through its drain and its deletion, to a healthy replacement.
func (p *planner) follow(i int, e *Entry) {
	candidate, owner := p.byMachine[e.MachineUID], p.Inventory.Owner(e.Owner)
	switch {
	case owner == nil, candidate != nil && candidate.owner() != owner:
		e.State, e.Message = v1.RepairCalledOff, e.Owner+" is gone, or no longer has the machine"
	case candidate == nil:
		p.afterDeletion(i, e, owner)
	case e.GivenUp.IsZero(), !candidate.deleting():
		e.NewestSibling = owner.Newest()
		p.drain(e, candidate)
	default:
		p.remove(e, candidate)
	}
}

// afterDeletion takes a machine for off only if nothing else shows it. A Machine also goes when it is moved, or restored from a backup.
func (p *planner) afterDeletion(i int, e *Entry, owner *clusterapi.Owner) {
	former := p.byNode[e.NodeUID]
	switch {
	case e.ForceDeleted:
	case former != nil && former.Machine != nil, p.Inventory.Machine(e.MachineUID) != nil:
		e.State, e.Message = v1.RepairCalledOff, "Another Machine has taken the node of "+e.Machine
		return
	case former != nil && former.Node.Ready:
		e.Message = fmt.Sprintf("Machine %s is gone, but node %s is still Ready; switch its host off", e.Machine, e.Node)
		return
	}
	if e.GivenUp.IsZero() {
		e.GivenUp, e.NewestSibling = metav1.NewTime(p.Now), cmp.Or(e.NewestSibling, owner.Newest())
	}
	if e.Node != "" && !e.ForceDeleted {
		p.ForceDelete = append(p.ForceDelete, i)
	} else {
		p.awaitReplacement(e, owner)
	}
}

// followBlind is for the time in which the machines cannot be seen. A drain can be called off without them.
func (p *planner) followBlind(e *Entry) {
	candidate := p.byNode[e.NodeUID]
	if candidate == nil || !e.GivenUp.IsZero() || e.Cause == v1.CauseRequested {
		return
	}
	if why := p.callOff(e, candidate); why != "" && (candidate.Off != "" || e.Cause == v1.CauseNotReady) {
		e.State, e.Message = v1.RepairCalledOff, why
	}
}

func (p *planner) drain(e *Entry, candidate *Candidate) {
	op := p.operation(candidate)
	if why := p.callOff(e, candidate); why != "" {
		e.State, e.Message = v1.RepairCalledOff, why
		return
	}
	switch {
	case op != nil && op.Spec.NodeUID != candidate.Node.UID:
		p.End = append(p.End, op)
	case candidate.Node == nil, op != nil && op.Spec.Reason == v1.OperationRepair && (operation.Drained(op) || op.Status.Step.RemovesMachine()):
		if reason, why := p.lastCheck(e, candidate); reason != "" {
			e.State, e.Message = v1.RepairCalledOff, "The machine is not deleted, as "+why
		} else {
			e.GivenUp = cmp.Or(e.GivenUp, metav1.NewTime(p.Now))
			p.remove(e, candidate)
		}
	case op == nil:
		e.Node, e.NodeUID, p.Drain = candidate.Node.Name, candidate.Node.UID, append(p.Drain, candidate)
	case op.Spec.Reason == v1.OperationRepair:
		e.Message = cmp.Or(report.Of(op.Status.Conditions).Message, e.Message)
	case supersedes(candidate, op):
		p.End = append(p.End, op)
	default:
		e.State, e.Message = v1.RepairCalledOff, "Other work has taken the node"
	}
}

// callOff says why a repair whose machine still stands is not wanted any more. DiskPressure ends with the drain itself, and would return with the pods.
func (p *planner) callOff(e *Entry, candidate *Candidate) string {
	op := p.operation(candidate)
	drainBegun := op != nil && op.Status.Step.Admitted()
	switch _, off := p.turnedOff(candidate); {
	case candidate.asked(), candidate.deleting():
	case e.Cause == v1.CauseRequested:
		return "The annotation that asked for it is removed"
	case off != "":
		return "It is called off, as " + off
	case !candidate.Overdue(p.Now) && (e.Cause != v1.CauseDiskPressure || !drainBegun):
		return "The node has recovered"
	}
	return ""
}

// lastCheck applies again the limits whose cause may have come during the drain.
func (p *planner) lastCheck(e *Entry, candidate *Candidate) (reason, why string) {
	if reason, why = p.unsafe(candidate); reason == "" && e.Cause != v1.CauseRequested && !candidate.asked() && !candidate.deleting() {
		if reason, why = p.covered(candidate); reason == "" {
			return p.outage(candidate)
		}
	}
	return reason, why
}

// remove does not wait for volumes that no kubelet will let go of.
func (p *planner) remove(e *Entry, candidate *Candidate) {
	var how clusterapi.Removal
	if candidate.Node != nil {
		how = clusterapi.Removal{Drained: candidate.Node.UID == e.NodeUID, KeepVolumes: !candidate.Node.Ready || p.Now.Sub(e.GivenUp.Time) >= candidate.ForceDrainAfter}
	}
	p.Remove = append(p.Remove, Removal{candidate, how})
	if e.State == v1.RepairRunning {
		e.Message = "Deleting machine " + e.Machine
		if limit := candidate.ForceDrainAfter + candidate.MachineNotStarted; p.Now.Sub(e.GivenUp.Time) >= limit {
			e.State, e.Message = v1.RepairFailed, fmt.Sprintf("After %s, %s", limit, candidate.Machine.Trouble())
		}
	}
}

func (p *planner) awaitReplacement(e *Entry, owner *clusterapi.Owner) {
	newer := slices.DeleteFunc(slices.Clone(owner.Machines), func(m *clusterapi.Machine) bool {
		// A machine whose node a later one has taken is no candidate.
		return !e.NewestSibling.Before(&m.CreationTimestamp) || p.byMachine[m.UID] == nil
	})
	if i := slices.IndexFunc(newer, func(m *clusterapi.Machine) bool { return m.Trouble() == "" && p.byMachine[m.UID].Cause == "" }); i >= 0 {
		e.State, e.Message = v1.RepairCompleted, fmt.Sprintf("Machine %s is replaced by %s", e.Machine, newer[i].Name)
		return
	} else if len(newer) == 0 && len(owner.Machines) >= owner.Replicas() {
		e.State, e.Message = v1.RepairCompleted, fmt.Sprintf("Machine %s is deleted, and %s has all the machines that it asks for", e.Machine, owner)
		return
	} else if e.State == v1.RepairFailed {
		return
	}
	lack, policy := cmp.Or(owner.Complaint(), owner.String()+" has yet to create one"), PolicyOf(p.Settings, p.pool(e.Pool))
	failed := p.Now.Sub(e.GivenUp.Time) >= policy.MachineNotStarted+policy.NodeMissing+policy.NotReady
	if len(newer) > 0 {
		replacement := p.byMachine[newer[0].UID]
		lack, failed = cmp.Or(replacement.Text, newer[0].Trouble()), failed || replacement.Overdue(p.Now)
	}
	if e.Message = "Waiting for the replacement: " + lack; failed {
		e.State, e.Message = v1.RepairFailed, "The replacement has not come: "+lack
	}
}

func (p *planner) pool(name string) *v1.ShturvalNodePool {
	if i := slices.IndexFunc(p.Pools, func(pool v1.ShturvalNodePool) bool { return pool.Name == name }); i >= 0 {
		return &p.Pools[i]
	}
	return nil
}
