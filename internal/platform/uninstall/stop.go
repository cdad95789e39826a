package uninstall

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

func (u *Uninstaller) stopControllers(ctx context.Context) error {
	d := &appsv1.Deployment{}
	if err := u.client.Get(ctx, singleton, d); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read the updater's Deployment: %w", err)
	}
	if ptr.Deref(d.Spec.Replicas, 0) > 0 {
		patch := client.MergeFrom(d.DeepCopy())
		d.Spec.Replicas = new(int32(0))
		if err := u.client.Patch(ctx, d, patch); err != nil {
			return fmt.Errorf("stop the updater: %w", err)
		}
	}
	pods, err := u.pods(ctx, client.MatchingLabels{nameLabel: v1.Name, componentLabel: "controller"})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if lingers(&pod) {
			if err := u.erase(ctx, &pod); err != nil {
				return err
			}
		}
	}
	if len(pods) > 0 || d.Status.ObservedGeneration < d.Generation {
		return waiting{"the updater still runs", "if Flux or Argo CD keeps it running, suspend that"}
	}
	return nil
}

// lingers is true for a pod that scaling down does not remove: one that has ended, as after an eviction or a reboot,
// one that a drain has isolated, and one whose node is out of reach. Its token ends with it, so a process that is left can do nothing.
func lingers(pod *corev1.Pod) bool {
	if end := pod.DeletionTimestamp; end != nil {
		return time.Now().After(end.Time)
	}
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded || metav1.GetControllerOf(pod) == nil
}

func (u *Uninstaller) awaitHosts(ctx context.Context) error {
	busy, err := u.busyHosts(ctx)
	if err != nil || len(busy) == 0 || u.Force {
		return err
	}
	return waiting{"the work on the host of " + report.Names(busy) + " has not ended", "wait for it or, if that host is lost, run: stm uninstall --force"}
}

// busyHosts names the nodes on which a task runs, or which have yet to come back from one.
func (u *Uninstaller) busyHosts(ctx context.Context) (busy []string, err error) {
	pods, err := u.pods(ctx, client.HasLabels{nodepod.ActionLabel})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		action, state := hosttask.Action(pod.Labels[nodepod.ActionLabel]), nodepod.StateOf(&pod)
		if action != hosttask.Prepare && action != hosttask.Snapshot && state.Phase == nodepod.Running && !state.Stuck {
			busy = append(busy, pod.Spec.NodeName)
		}
	}
	operations, err := u.operations(ctx)
	if err != nil || len(operations) == 0 {
		return busy, err
	}
	nodes, err := kubeadm.Nodes(ctx, u.client)
	for _, op := range operations {
		changing := op.Status.Step.ChangesHost() && !op.Status.Step.RemovesMachine() && !report.Of(op.Status.Conditions).IsStalled()
		if changing && slices.ContainsFunc(nodes, func(n kubeadm.Node) bool { return n.UID == op.Spec.NodeUID && !n.Ready }) {
			busy = append(busy, op.Name)
		}
	}
	slices.Sort(busy)
	return slices.Compact(busy), err
}
