package nodeoperation

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

var errNodeGone = errors.New("node gone")

func (r *reconciler) observe(ctx context.Context, op *v1.ShturvalNodeOperation, around *setting) (s snapshot, template nodepod.Template, err error) {
	if op.Spec.Reason == v1.OperationUpdate {
		around.readAhead()
	}
	u, err := around.update()
	if err != nil {
		return s, template, err
	}
	s = snapshot{
		now: r.clock.Now(), step: op.Status.Step, stepStart: op.Status.StepStartTime.Time, reason: op.Spec.Reason,
		timeout: u.Spec.Nodes.Timeout.Duration, soak: u.Spec.Nodes.Soak.Duration, drainSettings: u.Spec.Drain, repair: u.Spec.AutoRepair,
	}
	s.task = op.Status.Task
	if since := op.Status.HealthySince; since != nil {
		s.healthySince = since.Time
	}
	if s.step == v1.StepAwaitingWorkloads {
		return s, template, r.observeDone(ctx, op, &s)
	}
	if s.onlyDrains() {
		err = r.observeNode(ctx, op, &s)
	} else {
		template, err = r.observeUpdate(ctx, op, around, u, &s)
	}
	switch {
	case err != nil:
	case s.node.UID != op.Spec.NodeUID:
		err = errNodeGone
	case s.step == v1.StepPending:
		s.blocker, err = r.claim(ctx, op, s)
	case s.step != v1.StepDraining && s.step != v1.StepDrained:
		s.pod, err = r.podState(ctx, op)
	}
	return s, template, err
}

// observeDone is for a node whose own work is over. One that was replaced is waited for though it has left.
func (r *reconciler) observeDone(ctx context.Context, op *v1.ShturvalNodeOperation, s *snapshot) error {
	if s.late, s.node.Name = op.Status.Late, op.Name; op.Status.Machine != nil {
		return nil
	}
	err := r.observeNode(ctx, op, s)
	if err == nil && s.node.UID != op.Spec.NodeUID {
		return errNodeGone
	}
	return err
}

// observeNode goes past the cache, which may not show our own cordon yet.
func (r *reconciler) observeNode(ctx context.Context, op *v1.ShturvalNodeOperation, s *snapshot) error {
	node := &corev1.Node{}
	if err := r.direct.Get(ctx, client.ObjectKey{Name: op.Name}, node); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read node %s: %w", op.Name, err)
	}
	s.node = kubeadm.Describe(node)
	return nil
}

func (r *reconciler) observeUpdate(ctx context.Context, op *v1.ShturvalNodeOperation, around *setting, u *v1.ShturvalUpdate, s *snapshot) (nodepod.Template, error) {
	rec, err := around.record()
	if err != nil {
		return nodepod.Template{}, err
	}
	_, unfinished := rec.Hop()
	s.late = op.Status.Late || !unfinished && s.step == v1.StepPending
	target, leftOut := around.running, rec.LeftOut
	switch {
	case s.late && rec.NodeRelease != nil && (!u.Spec.Paused || s.step.ChangesHost()):
		// The last hop's waiver has ended with it.
		target, leftOut = around.installed, nil
	case s.late, !rec.UpdatingNodes(s.step):
		return nodepod.Template{}, errNoRollout
	}
	release, err := target()
	if err != nil {
		return nodepod.Template{}, err
	}
	cluster, err := r.withControlPlanes(ctx, op, around)
	if err != nil {
		return nodepod.Template{}, err
	}
	template, err := r.self.NodePods(cluster.Without(leftOut), u, release.channel, release.kubernetes)
	if err != nil {
		return template, err
	}
	template.SkipTrial = s.late && (u.Spec.Waives(v1.CheckProgramTrial, rec.NodeRelease.Version) || operation.Waives(op, v1.CheckProgramTrial))
	s.rollout, s.leftOut, s.noSnapshot = template.Rollout, leftOut, u.Spec.Waives(v1.CheckEtcdSnapshot, rec.Target())
	s.node, _ = s.rollout.Node(op.Name)
	s.retried = s.node.Annotations[hosttask.RetriedAnnotation] == attempt(op, actionOf(op))
	s.retry, s.asksRetry = u.Spec.Retry, u.Spec.AsksRetry(op.Status.Task.LastHandledRetry)
	s.checks = operation.Checks(op)
	if s.late && s.step == v1.StepPending && s.rollout.Work(s.node) == kubeadm.ControlPlaneWork {
		return template, errNoRollout
	}
	return template, nil
}

// withControlPlanes returns the operation's node and the control planes. No other node bears on its steps.
func (r *reconciler) withControlPlanes(ctx context.Context, op *v1.ShturvalNodeOperation, around *setting) (*kubeadm.Cluster, error) {
	cluster, err := around.controlPlanes()
	if err != nil {
		return nil, err
	}
	node, key := &corev1.Node{}, client.ObjectKey{Name: op.Name}
	// The cache may be behind on a node that has just joined.
	if err = r.client.Get(ctx, key, node); err != nil || node.UID != op.Spec.NodeUID {
		err = r.direct.Get(ctx, key, node)
	}
	if apierrors.IsNotFound(err) {
		return nil, errNodeGone
	} else if err != nil {
		return nil, fmt.Errorf("read node %s: %w", op.Name, err)
	}
	return cluster.With(node), nil
}

func (r *reconciler) podState(ctx context.Context, op *v1.ShturvalNodeOperation) (nodepod.State, error) {
	pod := &corev1.Pod{}
	err := r.client.Get(ctx, podKey(op, actionOf(op)), pod)
	if apierrors.IsNotFound(err) {
		return nodepod.State{}, nil
	}
	if err != nil {
		return nodepod.State{}, fmt.Errorf("read the node pod: %w", err)
	}
	return nodepod.StateOf(pod), nil
}

// actionOf names the pod of the operation's step.
func actionOf(op *v1.ShturvalNodeOperation) hosttask.Action { return actionIn(op.Status.Step) }

func actionIn(step v1.Step) hosttask.Action {
	switch step {
	case v1.StepPreparing:
		return hosttask.Prepare
	case v1.StepSavingSnapshot:
		return hosttask.Snapshot
	case v1.StepUpgradingControlPlane, v1.StepVerifyingControlPlane:
		return hosttask.ControlPlane
	default:
		return hosttask.Kubelet
	}
}

func podKey(op *v1.ShturvalNodeOperation, action hosttask.Action) client.ObjectKey {
	return client.ObjectKey{Namespace: v1.Namespace, Name: nodepod.Name(action, op.Spec.NodeName, attempt(op, action))}
}
