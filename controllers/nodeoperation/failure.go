package nodeoperation

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// attempt names a run of an operation's task. A host runs each attempt once.
func attempt(op *v1.ShturvalNodeOperation, action hosttask.Action) string {
	if retries := op.Status.Task.Retries; retries > 0 && (action == hosttask.ControlPlane || action == hosttask.Kubelet) {
		return fmt.Sprintf("%s-%d", op.UID, retries)
	}
	return string(op.UID)
}

// taskFailed is false for a stall that running the task again would not fix.
func (d decision) taskFailed() bool {
	return d.outcome.IsStalled() && (d.outcome.Reason == v1.ReasonHostTaskFailed || d.outcome.Reason == v1.ReasonNodeTimedOut)
}

// remember adds to a decision what must outlast it, and turns a failure into a new attempt if a person has asked for one.
func (s snapshot) remember(d decision) decision {
	task, unfinished := s.task, s.node.Unfinished
	if s.onlyDrains() {
		d.task, d.unfinished = task, unfinished
		return d
	}
	task.LastHandledRetry = s.retry
	// The write of the step comes before the task, and so before the node shows any of it.
	if d.step != s.step && d.step == v1.StepUpgradingControlPlane {
		task.FirstControlPlane = s.rollout.First() || task.FirstControlPlane || unfinished == v1.UnfinishedFirstControlPlane
	} else if d.step != s.step && d.step == v1.StepUpdatingKubelet {
		task.KeepsKubelet = !s.rollout.KubeletBehind(s.node)
	}
	if s.step == v1.StepUpdatingKubelet && s.pod.Phase == nodepod.Failed && !s.rollout.Reports(s.node) {
		task.LeftBehind = true
	}
	switch {
	// A node that is marked during the wait for its workloads is being handed over to a later release.
	case !s.step.ChangesHost(), s.step == v1.StepAwaitingWorkloads:
	case d.taskFailed():
		unfinished = unfinishedPart(s.step, task)
	case !runsTask(d.step) && s.node.Failed(workIn(s.step)):
		unfinished = ""
	}
	if d.taskFailed() && s.asksRetry {
		if d = s.runAgain(d); d.anew {
			task.Retries, task.LeftBehind = task.Retries+1, false
		}
	}
	d.task, d.unfinished = task, unfinished
	return d
}

func (s snapshot) runAgain(failure decision) (d decision) {
	switch action := actionIn(s.step); {
	case action == hosttask.Prepare, action == hosttask.Snapshot:
		failure.deletePod = true
		return failure
	case action == hosttask.ControlPlane:
		d = s.enter(v1.StepUpgradingControlPlane)
	case s.node.Cordoned:
		d = s.enter(v1.StepUpdatingKubelet)
	default:
		d = s.enter(v1.StepDraining)
	}
	d.anew = true
	return d
}

func runsTask(step v1.Step) bool {
	return step == v1.StepUpgradingControlPlane || step == v1.StepUpdatingKubelet
}

func workIn(step v1.Step) kubeadm.Work {
	if actionIn(step) == hosttask.ControlPlane {
		return kubeadm.ControlPlaneWork
	}
	return kubeadm.KubeletWork
}

func unfinishedPart(step v1.Step, task v1.HostTask) string {
	switch controlPlane := workIn(step) == kubeadm.ControlPlaneWork; {
	case controlPlane && task.FirstControlPlane:
		return v1.UnfinishedFirstControlPlane
	case controlPlane:
		return v1.UnfinishedControlPlane
	case task.KeepsKubelet:
		return v1.UnfinishedHost
	}
	return v1.UnfinishedKubelet
}

// deleteFormerPod waits for the new attempt to be on record, as the former would otherwise get a new pod.
func (a *actor) deleteFormerPod(ctx context.Context, op *v1.ShturvalNodeOperation) error {
	if op.Status.Task.Retries == 0 {
		return nil
	}
	former := op.DeepCopy()
	former.Status.Task.Retries--
	return a.deletePod(ctx, former, actionOf(op))
}

// leaveUnfinished hands a failure over to the node as its operation goes, and reports whether the node must stay out of service.
func (a *actor) leaveUnfinished(ctx context.Context, op *v1.ShturvalNodeOperation) (bool, error) {
	if op.Spec.Reason != v1.OperationUpdate {
		return false, nil
	}
	node := &corev1.Node{}
	if err := a.direct.Get(ctx, client.ObjectKey{Name: op.Name}, node); err != nil || node.UID != op.Spec.NodeUID {
		return false, client.IgnoreNotFound(err)
	}
	marked := node.Annotations[v1.UnfinishedAnnotation] != ""
	if marked || !runsTask(op.Status.Step) {
		return marked, nil
	}
	pod, err := podState(ctx, a.live, op)
	if err != nil || pod.Phase == nodepod.Succeeded {
		return false, err
	}
	return true, operation.Annotate(ctx, a.live, op, map[string]*string{v1.UnfinishedAnnotation: new(unfinishedPart(op.Status.Step, op.Status.Task))})
}
