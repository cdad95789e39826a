package update

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

// nodeStep is what the Kubernetes stage does now.
type nodeStep struct {
	progress
	remove []v1.ShturvalNodeOperation
	start  []kubeadm.Node
	// controlPlanes is true until every control plane is done.
	controlPlanes bool
}

// inTurn returns the pending nodes that may go now: the control planes, then their kubelets, then the workers.
// No node goes while another's task is unfinished, as that may be the release's doing.
func inTurn(rollout kubeadm.Rollout) []kubeadm.Node {
	pending := rollout.Pending()
	if len(pending) == 0 {
		return nil
	}
	pending = unfinishedFirst(pending, rollout.Work(pending[0]))
	controlPlane, work := pending[0].ControlPlane, rollout.Work(pending[0])
	return slices.DeleteFunc(pending, func(n kubeadm.Node) bool { return n.ControlPlane != controlPlane || rollout.Work(n) != work })
}

// unfinishedFirst leaves only the nodes whose task has failed, if there are any. It uses the nodes up.
func unfinishedFirst(nodes []kubeadm.Node, work kubeadm.Work) []kubeadm.Node {
	if !slices.ContainsFunc(nodes, func(n kubeadm.Node) bool { return n.Failed(work) }) {
		return nodes
	}
	return slices.DeleteFunc(nodes, func(n kubeadm.Node) bool { return !n.Failed(work) })
}

// nextNodeStep asks for as many operations as the budget has room for. It only proposes: each is admitted on its own.
// The first failure stops the rollout, and what is running then finishes. So does hold.
func nextNodeStep(rollout kubeadm.Rollout, operations []v1.ShturvalNodeOperation, room *budget.Budget, hold bool) nodeStep {
	var (
		step   nodeStep
		active []v1.ShturvalNodeOperation
	)
	turn, taken, waiting := inTurn(rollout), byNode(operations), map[string]bool{}
	candidates := make([]kubeadm.Node, 0, len(turn))
	for _, n := range turn {
		if taken[n.Name] == nil {
			candidates = append(candidates, n)
		} else {
			waiting[n.Name] = true
		}
	}
	halted := hold || slices.ContainsFunc(operations, func(op v1.ShturvalNodeOperation) bool {
		return ours(op) && op.DeletionTimestamp == nil && op.Status.Step.Admitted() && report.Of(op.Status.Conditions).IsStalled()
	})
	for _, op := range operations {
		// One that waits out of turn could wait for ever: a kubelet, say, for a control plane that has joined since.
		outOfTurn := !op.Status.Step.Admitted() && (halted || !waiting[op.Name])
		// An outdated node's task is that of the former release. The node keeps the failure, and so gets this one's first.
		former := op.Status.Late && op.Status.Step != v1.StepAwaitingWorkloads && report.Of(op.Status.Conditions).IsStalled()
		switch {
		case ours(op) && op.DeletionTimestamp == nil && (op.Status.Step == v1.StepCompleted || outOfTurn || former):
			step.remove = append(step.remove, op)
		case ours(op):
			active = append(active, op)
		}
		// Maintenance or a repair that waits is counted too, so that it gets the next place.
		if op.Status.Step != v1.StepCompleted && !op.Status.Step.Admitted() {
			room.Take(op.Name, op.Spec.Reason)
		}
	}
	onControlPlane := slices.ContainsFunc(rollout.ControlPlanes().Nodes, func(n kubeadm.Node) bool {
		return slices.ContainsFunc(active, func(op v1.ShturvalNodeOperation) bool { return op.Name == n.Name })
	})
	if !halted && (!onControlPlane || len(turn) > 0 && turn[0].ControlPlane) {
		step.start = pick(candidates, room, len(active) == 0)
	}
	step.controlPlanes = onControlPlane || len(turn) > 0 && turn[0].ControlPlane
	step.progress = describe(rollout, turn, operations, active)
	return step
}

// overtaken returns the waits for workloads that have stalled under an earlier release, on nodes that this one will change. It may be their fix.
func overtaken(rollout kubeadm.Rollout, operations []v1.ShturvalNodeOperation, stageStart *metav1.Time) (former []v1.ShturvalNodeOperation) {
	upgrading := func() bool { behind, _ := rollout.Order(); return len(behind) > 0 }
	for _, op := range operations {
		if !ours(op) || op.Status.Step != v1.StepAwaitingWorkloads || !op.CreationTimestamp.Before(stageStart) || !report.Of(op.Status.Conditions).IsStalled() {
			continue
		}
		// The next control plane would get the very upgrade that this one waits for.
		if n, _ := rollout.Node(op.Name); n.UID == op.Spec.NodeUID && rollout.Work(n) != kubeadm.NoWork && (!n.ControlPlane || !upgrading()) {
			former = append(former, op)
		}
	}
	return former
}

func byNode(operations []v1.ShturvalNodeOperation) map[string]*v1.ShturvalNodeOperation {
	index := make(map[string]*v1.ShturvalNodeOperation, len(operations))
	for i := range operations {
		index[operations[i].Name] = &operations[i]
	}
	return index
}

func ours(op v1.ShturvalNodeOperation) bool { return op.Spec.Reason == v1.OperationUpdate }

// pick leaves the nodes that are down to the end, as their pods could not start. If nothing fits and nothing
// is under way, it picks one all the same, whose operation then says what it waits for. It uses the candidates up.
func pick(candidates []kubeadm.Node, room *budget.Budget, idle bool) (start []kubeadm.Node) {
	if !idle || slices.ContainsFunc(candidates, func(n kubeadm.Node) bool { return n.Ready }) {
		candidates = slices.DeleteFunc(candidates, func(n kubeadm.Node) bool { return !n.Ready })
	}
	for _, n := range candidates {
		if room.Fits(n.Name, v1.OperationUpdate) {
			room.Take(n.Name, v1.OperationUpdate)
			start = append(start, n)
		}
	}
	if len(start) == 0 && idle {
		return candidates[:min(len(candidates), 1)]
	}
	return start
}

func describe(rollout kubeadm.Rollout, turn []kubeadm.Node, operations, active []v1.ShturvalNodeOperation) progress {
	var messages []string
	for _, op := range active {
		switch outcome := report.Of(op.Status.Conditions); {
		case op.DeletionTimestamp != nil, outcome.Message == "":
		case outcome.IsStalled():
			return failed(outcome.Reason, outcome.Message)
		default:
			messages = append(messages, outcome.Message)
		}
	}
	taken := byNode(operations)
	free := func(n kubeadm.Node) bool { return taken[n.Name] == nil || ours(*taken[n.Name]) }
	next := slices.IndexFunc(turn, free)
	switch last := slices.IndexFunc(operations, ours); {
	case len(messages) > 1:
		return running(fmt.Sprintf("%d nodes at a time. %s", len(messages), messages[0]))
	case len(messages) == 1:
		return running(messages[0])
	case next >= 0:
		return running(fmt.Sprintf("Node %s is next", turn[next].Name))
	case len(turn) > 0 && taken[turn[0].Name].Status.Step == v1.StepAwaitingWorkloads:
		return running(report.Of(taken[turn[0].Name].Status.Conditions).Message)
	case len(turn) > 0 && taken[turn[0].Name].Spec.Reason != v1.OperationMaintenance:
		return running("Waiting, because " + budget.Busy(turn[0].Name, taken[turn[0].Name].Spec.Reason))
	case len(turn) > 0:
		return running(fmt.Sprintf("Waiting, because node %s is in maintenance; to end that: stm node uncordon %[1]s", turn[0].Name))
	case last >= 0:
		return running("Finishing node " + operations[last].Name)
	}
	// A last node's operation may have been deleted before the node was Ready.
	for _, n := range rollout.Nodes {
		if trouble := n.Trouble(); trouble != "" && free(n) {
			return running(fmt.Sprintf("Waiting, because %s; fix or remove it", trouble))
		}
	}
	return progress{state: v1.StageCompleted, message: fmt.Sprintf("Every node is on Kubernetes %s", rollout.Target)}
}
