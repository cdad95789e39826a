package drain

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// firstToGo makes a pod its ReplicaSet's next victim.
var firstToGo = strconv.Itoa(math.MinInt32 + 1)

// outdated is true where the pod's owner would have deleted it by now, had it not been isolated.
func (l lineage) outdated() bool { return l.set == nil || *l.set.Spec.Replicas == 0 }

// putBack ends an isolation without an eviction. The ReplicaSet then has a pod too many, and is told which.
func (d Drainer) putBack(ctx context.Context, f replicaPods, pod *corev1.Pod) error {
	if f.outdated() {
		return d.delete(ctx, pod, 0)
	}
	siblings := slices.DeleteFunc(slices.Clone(f.owned), func(p *corev1.Pod) bool {
		return controllerUID(p) != f.set.UID || p.Annotations[corev1.PodDeletionCost] == firstToGo
	})
	tooMany := len(siblings) >= int(*f.set.Spec.Replicas)
	// A sibling on the same node has yet to be moved, though its age may equal the replacement's to the second.
	siblings = slices.DeleteFunc(siblings, func(p *corev1.Pod) bool { return p.Spec.NodeName == pod.Spec.NodeName && !cameBack(p, pod) })
	if surplus := f.leastUseful(siblings); surplus != nil && tooMany {
		if err := d.patchPod(ctx, surplus, func() { metav1.SetMetaDataAnnotation(&surplus.ObjectMeta, corev1.PodDeletionCost, firstToGo) }); err != nil {
			return err
		}
	}
	return d.rejoin(ctx, pod, f.set)
}

// Release ends every isolation on a node, for a drain that is called off.
func (d Drainer) Release(ctx context.Context, node string, now time.Time) error {
	pods, err := d.isolatedPods(ctx, "spec.nodeName="+node)
	if err != nil {
		return err
	}
	return d.release(ctx, pods, now)
}

// overdue is how long past its deadline a pod is left to a drain that does not get on.
const overdue = 2 * time.Minute

// Sweep ends the isolations that no drain looks after. running is called only after the pods are listed,
// so that it knows every drain that has isolated one of them.
func (d Drainer) Sweep(ctx context.Context, now time.Time, running func() ([]types.UID, error)) error {
	pods, err := d.isolatedPods(ctx, "")
	if err != nil || len(pods) == 0 {
		return err
	}
	drains, err := running()
	if err != nil {
		return err
	}
	return d.release(ctx, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !stray(&pod, drains, now) }), now)
}

func stray(pod *corev1.Pod, drains []types.UID, now time.Time) bool {
	m, _ := markOf(pod)
	return !slices.Contains(drains, m.Drain) || !m.Failed && now.Sub(m.Deadline) >= overdue
}

// Isolated names the pods that are isolated and not leaving, as NAMESPACE/NAME.
func (d Drainer) Isolated(ctx context.Context) (names []string, err error) {
	pods, err := d.isolatedPods(ctx, "")
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return names, err
}

func (d Drainer) isolatedPods(ctx context.Context, fields string) ([]corev1.Pod, error) {
	list, err := d.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: workload.IsolatedLabel, FieldSelector: fields})
	if err != nil {
		return nil, fmt.Errorf("list the isolated pods: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !isIsolated(&pod) || pod.DeletionTimestamp != nil }), nil
}

func (d Drainer) release(ctx context.Context, pods []corev1.Pod, now time.Time) error {
	var errs []error
	r := d.newReader(ctx)
	for i := range pods {
		errs = append(errs, r.releasePod(ctx, &pods[i], now))
	}
	return errors.Join(errs...)
}

// releasePod evicts a pod that is replaced already, and puts any other back.
func (r *reader) releasePod(ctx context.Context, pod *corev1.Pod, now time.Time) error {
	l, err := r.lineageOf(ctx, pod)
	switch {
	case err != nil:
		return err
	case finished(pod):
		return r.delete(ctx, pod, 0)
	case l.deployment == nil:
		return r.putBack(ctx, replicaPods{lineage: l}, pod)
	}
	return r.withReplicas(ctx, l, pod, now, workload.MaxSettle, func(f replicaPods, pod *corev1.Pod) error {
		m, isolated := markOf(pod)
		covered := f.covers(pod)
		needed := steady(pod, now) && (m.Failed || f.serving() == 1)
		if !isolated || (covered || f.outdated() && !needed) && r.askEviction(ctx, pod, 0, false).refusal == "" {
			return nil
		}
		// A rollout has left it no ReplicaSet to go back to, and its Deployment or its PDB needs it. A later sweep ends that.
		if f.outdated() && !covered {
			return nil
		}
		return r.putBack(ctx, f, pod)
	})
}
