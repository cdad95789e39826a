package nodeoperation

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host"
	"github.com/shturval-updater/shturval-updater/internal/manager"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/record"
	"github.com/shturval-updater/shturval-updater/internal/source"
)

var (
	errNoRollout = errors.New("no rollout")
	errNodeGone  = errors.New("node gone")
)

func (r *reconciler) observe(ctx context.Context, op *v1.ShturvalNodeOperation) (situation, nodepod.Template, error) {
	u := &v1.ShturvalUpdate{}
	rec, err := record.Load(ctx, r.client)
	if err != nil {
		return situation{}, nodepod.Template{}, err
	}
	template, err := r.rollout(ctx, u, rec, op.Status.Step)
	if err != nil {
		return situation{}, template, err
	}
	template.Rollout.Cluster = template.Rollout.Without(rec.LeftOut)
	node, found := template.Rollout.Node(op.Spec.NodeName)
	if !found || node.UID != op.Spec.NodeUID {
		return situation{}, template, errNodeGone
	}
	s := situation{
		now: r.Clock.Now(), step: op.Status.Step, stepStart: op.Status.StepStartTime.Time,
		timeout: u.Spec.Nodes.Timeout.Duration, drainTimeout: u.Spec.Drain.Timeout.Duration, soak: u.Spec.Nodes.Soak.Duration,
		rollout: template.Rollout, node: node, noSnapshot: u.Spec.Waives(v1.CheckEtcdSnapshot, rec.Target()),
	}
	if since := op.Status.HealthySince; since != nil {
		s.healthySince = since.Time
	}
	if s.step == v1.StepPending {
		s.rival, err = r.rival(ctx, op)
	} else {
		s.pod, err = r.podState(ctx, op)
	}
	return s, template, err
}

// rollout reads the update into u. All that will run on the host comes from the verified release of its hop.
func (r *reconciler) rollout(ctx context.Context, u *v1.ShturvalUpdate, rec *record.Record, step v1.Step) (nodepod.Template, error) {
	err := r.client.Get(ctx, manager.TheOne.NamespacedName, u)
	if apierrors.IsNotFound(err) || !rec.UpdatingNodes(step) {
		return nodepod.Template{}, errNoRollout
	}
	if err != nil {
		return nodepod.Template{}, fmt.Errorf("read the ShturvalUpdate: %w", err)
	}
	src, err := source.Open(ctx, r.client)
	if err != nil {
		return nodepod.Template{}, err
	}
	defer src.Close()
	hop, _ := rec.Hop()
	release, err := r.Releases.Of(ctx, src, hop)
	if err != nil {
		return nodepod.Template{}, err
	}
	if release.Kubernetes == nil {
		return nodepod.Template{}, errNoRollout
	}
	return r.NodePods(ctx, u, src.Spec, release.Kubernetes)
}

func (r *reconciler) rival(ctx context.Context, op *v1.ShturvalNodeOperation) (string, error) {
	var all v1.ShturvalNodeOperationList
	if err := r.client.List(ctx, &all, client.InNamespace(v1.Namespace)); err != nil {
		return "", fmt.Errorf("list operations: %w", err)
	}
	for _, other := range all.Items {
		if step := other.Status.Step; other.Name != op.Name && step != "" && step != v1.StepPending && step != v1.StepCompleted {
			return other.Name, nil
		}
	}
	return "", nil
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
func actionOf(op *v1.ShturvalNodeOperation) host.Action {
	switch op.Status.Step {
	case v1.StepSavingSnapshot:
		return host.Snapshot
	case v1.StepUpgradingControlPlane, v1.StepVerifyingControlPlane:
		return host.ControlPlane
	default:
		return host.Kubelet
	}
}

func podKey(op *v1.ShturvalNodeOperation, action host.Action) client.ObjectKey {
	return client.ObjectKey{Namespace: v1.Namespace, Name: nodepod.Name(action, op.Spec.NodeName, string(op.UID))}
}
