package update

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/record"
)

const (
	// preparingAtOnce spares the mirror.
	preparingAtOnce = 10
	// Preparing changes nothing that runs, so a failure is simply tried again.
	prepareRetry = 30 * time.Second
)

// unprepared returns all pending nodes at first, and then those that have joined since, such as a repair's replacement.
func unprepared(rec *record.Record, rollout kubeadm.Rollout, operations []v1.ShturvalNodeOperation) []kubeadm.Node {
	return slices.DeleteFunc(rollout.Pending(), func(n kubeadm.Node) bool {
		leaving := func(op v1.ShturvalNodeOperation) bool {
			return op.Name == n.Name && (op.Spec.Reason == v1.OperationRepair || op.Spec.Reason == v1.OperationReplace)
		}
		return rec.Prepared && !n.Created.After(rec.PreparedUpTo.Time) || slices.ContainsFunc(operations, leaving)
	})
}

// prepareNodes stages programs and images on all nodes before the first is touched,
// so that a node that cannot pull, or a mirror that goes down, does not strand a half-updated cluster.
func (r *reconciler) prepareNodes(ctx context.Context, h hop, template nodepod.Template, nodes []kubeadm.Node) (progress, error) {
	list, err := r.preparePods(ctx)
	if err != nil {
		return progress{}, err
	}
	pods := map[string]*corev1.Pod{}
	for i := range list {
		pods[list[i].Name] = &list[i]
	}
	attempt := func(n kubeadm.Node) string { return h.Digest + "-" + string(n.UID) }
	podOf := func(n kubeadm.Node) *corev1.Pod { return pods[nodepod.Name(host.Prepare, n.Name, attempt(n))] }
	step := nextPrepareStep(nodes, func(n kubeadm.Node) nodepod.State { return nodepod.StateOf(podOf(n)) },
		h.update.Spec.Nodes.Timeout.Duration, r.Clock.Now())
	for _, n := range step.remove {
		if err := r.client.Delete(ctx, podOf(n)); client.IgnoreNotFound(err) != nil {
			return progress{}, fmt.Errorf("delete the pod of node %s: %w", n.Name, err)
		}
	}
	for _, n := range step.start {
		pod, err := template.Pod(host.Prepare, n, attempt(n))
		if err != nil {
			return progress{}, err
		}
		if err := nodepod.Create(ctx, r.client, pod, h.update); err != nil {
			return progress{}, err
		}
	}
	if step.done {
		h.record.Prepared = true
		for _, n := range nodes {
			if n.Created.After(h.record.PreparedUpTo.Time) {
				h.record.PreparedUpTo = metav1.NewTime(n.Created)
			}
		}
	}
	return step.progress, nil
}

// prepareStep names the nodes whose pods are to be deleted and created.
type prepareStep struct {
	progress
	remove, start []kubeadm.Node
	done          bool
}

func nextPrepareStep(nodes []kubeadm.Node, podOf func(kubeadm.Node) nodepod.State, timeout time.Duration, now time.Time) prepareStep {
	var (
		step             prepareStep
		prepared, active int
		detail           string
	)
	for _, n := range nodes {
		switch pod := podOf(n); pod.Phase {
		case nodepod.Succeeded:
			prepared++
		case nodepod.Absent:
			step.start = append(step.start, n)
		case nodepod.Running:
			active++
			if pod.Message != "" {
				detail = fmt.Sprintf("; node %s: %s", n.Name, pod.Advised())
			}
			if now.Sub(pod.Created) >= timeout {
				step.progress = failed(v1.ReasonNodeTimedOut, strings.TrimSuffix(
					fmt.Sprintf("Node %s is not prepared after %s: %s", n.Name, timeout, strings.Trim(n.Trouble()+"; "+pod.Advised(), "; ")), ": "))
			}
		case nodepod.Failed, nodepod.Lost:
			active++
			step.progress = failed(v1.ReasonHostTaskFailed, fmt.Sprintf("Node %s cannot be prepared: %s. Mend the cause; it is tried again by itself", n.Name, pod.Message))
			if now.Sub(pod.Created) >= prepareRetry && now.Sub(pod.Ended) >= prepareRetry {
				step.remove = append(step.remove, n)
			}
		}
	}
	step.start, step.done = step.start[:max(0, min(len(step.start), preparingAtOnce-active))], prepared == len(nodes)
	if step.state == "" {
		step.progress = running(fmt.Sprintf("Staging programs and images (%d of %d nodes done)%s", prepared, len(nodes), detail))
	}
	return step
}

func (r *reconciler) preparePods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	if err := r.client.List(ctx, &list, client.InNamespace(v1.Namespace), client.MatchingLabels{nodepod.ActionLabel: string(host.Prepare)}); err != nil {
		return nil, fmt.Errorf("list node pods: %w", err)
	}
	// A late node's belongs to its operation.
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(&pod)
		return owner != nil && owner.Kind == "ShturvalNodeOperation"
	}), nil
}

func (r *reconciler) deletePreparePods(ctx context.Context) error {
	pods, err := r.preparePods(ctx)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if err := r.client.Delete(ctx, &pod); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete pod %s: %w", pod.Name, err)
		}
	}
	return nil
}
