package update

import (
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// scheduleAnnotation is on the operation of an outdated node, and names the schedule in whose window it began.
const scheduleAnnotation = "update.shturval.dev/schedule"

const maxOutdatedNames = 20 // the bound in the CRD

// outdatedStep is what is done about outdated nodes now.
type outdatedStep struct {
	end []v1.ShturvalNodeOperation
	// check has the operations that wait for a verdict. The nodes in start need one too.
	check []v1.ShturvalNodeOperation
	start []kubeadm.Node
	// schedule is the one whose window is open.
	schedule string
	busy     []string
	status   *v1.LateNodes
}

// between is true for an operation that does not belong to a hop, given that none is unfinished.
func between(op v1.ShturvalNodeOperation) bool { return op.Status.Late || !op.Status.Step.Admitted() }

// nextOutdatedStep begins nodes only in a window, and only if mayStart. One that a person has asked for needs no window.
func (w desiredState) nextOutdatedStep(nodes []kubeadm.Node, operations []v1.ShturvalNodeOperation, room *budget.Budget, mayStart bool, refused refusals) (step outdatedStep) {
	var (
		names, behind = []string{}, map[string]bool{}
		taken         = map[string]bool{}
		doing         report.Outcome
	)
	for _, n := range nodes {
		names, behind[n.Name] = append(names, n.Name), true
	}
	for _, op := range operations {
		taken[op.Name] = true
		outcome := report.Of(op.Status.Conditions)
		switch {
		case op.DeletionTimestamp != nil:
			continue
		case ours(op) && between(op) && w.callsOff(op, behind[op.Name]):
			step.end = append(step.end, op)
			continue
		case ours(op) && !op.Status.Step.Admitted() && !operation.Checks(&op).IsReady():
			blocked := operation.Checks(&op).IsStalled()
			if !blocked || refused.due(op.Name, w.now) {
				step.check = append(step.check, op)
			}
			// It has changed nothing, and so holds no other node back.
			if blocked {
				continue
			}
			room.Take(op.Name, op.Spec.Reason)
		case !op.Status.Step.Admitted():
			room.Take(op.Name, op.Spec.Reason)
		case ours(op) && !outcome.IsStalled():
			step.busy = append(step.busy, op.Name)
		}
		if !ours(op) {
			continue
		}
		// A node that reports the version is not done before it has soaked.
		if !behind[op.Name] {
			names = append(names, op.Name)
		}
		if !doing.IsStalled() && (outcome.IsStalled() || doing.Message == "") {
			doing = outcome
		}
	}
	step.schedule = w.schedules.OpenNow(w.now)
	if mayStart && step.schedule != "" && !w.update.Spec.Paused && w.update.UID != "" && !doing.IsStalled() {
		candidates := slices.DeleteFunc(unfinishedFirst(slices.Clone(nodes), kubeadm.KubeletWork), func(n kubeadm.Node) bool { return taken[n.Name] || !refused.due(n.Name, w.now) })
		slices.SortStableFunc(candidates, func(a, b kubeadm.Node) int { return refused[a.Name].at.Compare(refused[b.Name].at) })
		step.start = pick(candidates, room, false)
	}
	if len(names) > 0 {
		message := w.outdatedMessage(names, doing)
		// A node that cannot pull its network's image never becomes Ready, and so gets no pod that would tell.
		if i := slices.IndexFunc(nodes, func(n kubeadm.Node) bool { return !n.Ready }); i >= 0 && doing.Message == "" {
			message += fmt.Sprintf(". Node %s is not Ready, and may be unable to pull; %s", nodes[i].Name, hosttask.SetUpAdvice)
		}
		if i := slices.IndexFunc(names, func(name string) bool { return refused[name].message != "" }); i >= 0 {
			message += ". " + refused[names[i]].message
		}
		step.status = &v1.LateNodes{Count: len(names), Names: names[:min(len(names), maxOutdatedNames)], Failed: doing.IsStalled(), Message: report.Clip(message)}
	}
	return step
}

// callsOff spares a host that is being changed, so that it is checked before it returns to service.
func (w desiredState) callsOff(op v1.ShturvalNodeOperation, behind bool) bool {
	step := op.Status.Step
	switch under, scheduled := op.Annotations[scheduleAnnotation]; {
	case step == v1.StepCompleted:
		return true
	case step.ChangesHost():
		return false
	case w.update.Spec.Paused, !behind:
		return true
	default:
		return scheduled && w.schedules.Hold(under, step.Admitted(), w.now).Reason != ""
	}
}

func (w desiredState) outdatedMessage(names []string, doing report.Outcome) string {
	message := fmt.Sprintf("Behind the installed release %s: %s. ", w.record.Current, report.Names(names))
	switch {
	case doing.Message != "":
		return message + doing.Message
	case w.update.Spec.Paused:
		return message + "Updates are paused; to allow them: stm update resume"
	case w.schedules.Empty():
		return message + "No schedule has a window for that; to bring a node up: stm node update " + names[0]
	}
	return message + "A node that is Ready is brought up in the next window, or now with: stm node update " + names[0]
}
