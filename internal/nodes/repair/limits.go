package repair

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

const (
	// An hour allows the larger of these: a number of repairs, and a percentage of the group.
	hourlyRepairs, hourlyPercent = 3, 10
	// failuresInARow is how many replacements may fail before no further machine is deleted.
	failuresInARow = 2

	byHand = "; to repair a node all the same: stm node repair NODE"
)

// limit says why a candidate is not repaired now. A person's request passes the limits that guard against a wrong diagnosis.
func (p *planner) limit(candidate *Candidate) (reason, why string) {
	limits := []func(*Candidate) (string, string){p.irreplaceable, p.turnedOff, p.busy, p.covered, p.outage, p.unsafe, p.failing, p.hourly, p.queue}
	if candidate.asked() {
		limits = []func(*Candidate) (string, string){p.irreplaceable, p.busy, p.unsafe, p.queue}
	}
	for _, limit := range limits {
		if reason, why = limit(candidate); reason != "" {
			break
		}
	}
	return reason, why
}

func (p *planner) irreplaceable(candidate *Candidate) (reason, why string) {
	switch {
	case p.Unseen != nil && !clusterapi.Unused(p.Unseen):
		return v1.ReasonClusterAPIUnreachable, p.Unseen.Error()
	case p.Unseen != nil:
		return v1.ReasonNoMachine, p.Unseen.Error() + "; fix the node yourself"
	case candidate.Machine == nil:
		return v1.ReasonNoMachine, "it has no Cluster API machine; fix the node yourself"
	case candidate.owner() == nil:
		return v1.ReasonNotReplaceable, "no MachineDeployment or KubeadmControlPlane would replace machine " + candidate.Machine.Name
	case candidate.controlPlane() && candidate.owner().ControlPlane == nil:
		return v1.ReasonNotReplaceable, "no KubeadmControlPlane would take it out of etcd"
	}
	return "", ""
}

func (p *planner) turnedOff(candidate *Candidate) (reason, why string) {
	if candidate.Off != "" {
		return v1.ReasonRepairDisabled, "automatic repair is off for " + candidate.Off
	}
	for _, key := range []string{clusterv1.MachineSkipRemediationAnnotation, clusterv1.PausedAnnotation} {
		if candidate.Machine != nil && metav1.HasAnnotation(candidate.Machine.ObjectMeta, key) {
			return v1.ReasonRepairDisabled, "its Machine has the annotation " + key
		}
	}
	return "", ""
}

// covered leaves a machine to its MachineHealthCheck, as two that repair would pass each other's limits.
func (p *planner) covered(candidate *Candidate) (reason, why string) {
	if candidate.Machine.HealthCheck == "" {
		return "", ""
	}
	return v1.ReasonMachineHealthCheck, "its machine is left to " + candidate.Machine.HealthCheck + byHand
}

// busy leaves a node to the work that has it, unless the repair may take its place.
func (p *planner) busy(candidate *Candidate) (reason, why string) {
	if op := p.operation(candidate); op != nil && op.Spec.Reason != v1.OperationRepair && !supersedes(candidate, op) {
		return v1.ReasonNodeBusy, budget.Busy(op.Name, op.Spec.Reason)
	}
	if !candidate.asked() && onProbation(candidate) {
		return v1.ReasonNodeBusy, "it is one of the first new machines of a cycle, which has its own deadline"
	}
	return "", ""
}

func supersedes(candidate *Candidate, op *v1.ShturvalNodeOperation) bool {
	step := op.Status.Step
	switch {
	case op.Spec.Reason == v1.OperationReplace:
		return false
	case candidate.asked():
		return !step.ChangesHost() || report.Of(op.Status.Conditions).IsStalled()
	}
	// A node that was down before its update began is not down for it.
	return op.Spec.Reason == v1.OperationUpdate && candidate.down() && (!step.ChangesHost() || candidate.Since.Before(op.CreationTimestamp.Time))
}

func onProbation(candidate *Candidate) bool {
	owner := candidate.owner()
	if candidate.Pool == nil || owner == nil {
		return false
	} else if c := candidate.Pool.Status.Cycle; !c.Active() || c.Done > 0 || c.Owner != owner.String() {
		return false
	} else if owner.ControlPlane != nil {
		return !owner.Outdated(candidate.Machine)
	}
	set := owner.CurrentSet()
	return set == nil || set.Name == candidate.Machine.Set
}

// unsafe is asked again just before the deletion. A machine that is being deleted is past saving.
func (p *planner) unsafe(candidate *Candidate) (reason, why string) {
	if candidate.deleting() {
		return "", ""
	}
	if risk := p.quorumRisk(candidate); risk != "" {
		return v1.ReasonQuorumAtRisk, "etcd could lose its quorum: " + risk
	}
	if p.Unread != nil {
		return v1.ReasonNotReplaceable, "it is not known what would be lost: " + p.Unread.Error()
	}
	if loss := candidate.Machine.VolumeLoss(); loss != "" {
		return v1.ReasonLocalVolumes, loss
	}
	if blocker := p.Blockers[candidate.owner()]; blocker != "" {
		return v1.ReasonNotReplaceable, "no new machine could be created: " + blocker
	}
	return "", ""
}

// quorumRisk wants two or more other members, all of them sound.
func (p *planner) quorumRisk(candidate *Candidate) string {
	if !candidate.controlPlane() {
		return ""
	}
	others := 0
	for _, other := range p.Candidates {
		switch m, op := other.Machine, p.operation(other); {
		case other == candidate || !other.controlPlane():
			continue
		case op != nil && op.Status.Step.Admitted() && op.Spec.NodeUID == other.Node.UID:
			return budget.Busy(op.Name, op.Spec.Reason)
		case m == nil && other.Node.Trouble() != "":
			return other.Node.Trouble()
		case m != nil && m.Trouble() != "":
			return m.Trouble()
		case m != nil && m.Condition(controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition).Status == metav1.ConditionFalse:
			return "the etcd member of machine " + m.Name + " is not healthy"
		}
		others++
	}
	if others < 2 {
		return "the control plane has fewer than three machines"
	}
	return ""
}

func (p *planner) failing(candidate *Candidate) (reason, why string) {
	var failures []Entry
	for _, e := range p.Step.Entries {
		if e.Group == candidate.group() && e.State == v1.RepairCompleted {
			break
		} else if e.Group == candidate.group() && e.State == v1.RepairFailed {
			failures = append(failures, e)
		}
	}
	if len(failures) < failuresInARow {
		return "", ""
	}
	return v1.ReasonReplacementsFailing, fmt.Sprintf("the last %d replacements in %s have failed. %s. Repair goes on once a new machine there is healthy%s",
		len(failures), candidate.group(), failures[0].Message, byHand)
}

func (p *planner) hourly(candidate *Candidate) (reason, why string) {
	limit, seen := max(hourlyRepairs, p.counts[candidate.group()].all*hourlyPercent/100), 0
	for _, e := range p.Step.Entries {
		if e.Group != candidate.group() || e.State == v1.RepairCalledOff {
			continue
		}
		free := e.StartTime.Add(time.Hour)
		if seen++; seen == limit && p.Now.Before(free) {
			return v1.ReasonRepairLimitReached, fmt.Sprintf("%s has had its %d repairs of this hour; the next may start at %s%s", candidate.group(), limit, free.UTC().Format("15:04 MST"), byHand)
		}
	}
	return "", ""
}

// queue allows one repair at a time. One that waits for room gives way to that of a node which is down, as that may be what takes the room.
func (p *planner) queue(candidate *Candidate) (reason, why string) {
	for i, e := range p.Step.Entries {
		if e.State != v1.RepairRunning || e.Group != candidate.group() && (!e.ControlPlane || !candidate.controlPlane()) {
			continue
		}
		op, other := p.operations[e.Node], p.byMachine[e.MachineUID]
		if !candidate.down() || other == nil || other.down() || op == nil || op.Status.Step != v1.StepPending {
			return v1.ReasonRepairQueued, "the repair of machine " + e.Machine + " comes first"
		}
		p.Step.Entries[i].State, p.Step.Entries[i].Message = v1.RepairCalledOff, "It gives way to the repair of "+candidate.Name()
	}
	return "", ""
}
