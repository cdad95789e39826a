package readiness

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const onDelete = "its update strategy is OnDelete"

// eachPod visits a workload's pods. Charts do give a hook's pods the labels of a Deployment, so the owner counts too.
func (sc scan) eachPod(ctx context.Context, of operands.Ref, labels *metav1.LabelSelector, visit func(*corev1.Pod), options ...client.ListOption) error {
	selector, err := metav1.LabelSelectorAsSelector(labels)
	if err != nil {
		return err
	}
	return kubeclient.Each(ctx, sc.client, &corev1.PodList{}, func(pod *corev1.Pod) error {
		if operands.OwnerOf(&pod.ObjectMeta) == of {
			visit(pod)
		}
		return nil
	}, append(options, client.InNamespace(of.Namespace), client.MatchingLabelsSelector{Selector: selector})...)
}

// expect notes what a workload lacks: pods that do not exist, are still to be replaced, or are Ready for less than its minReadySeconds.
func (s *subject) expect(wanted, old, available int) {
	switch have := s.ready + len(s.faulty); {
	case have < wanted:
		s.lacks.Message = fmt.Sprintf("%d of its %d pods exist", have, wanted)
	case old > 0:
		s.lacks.Message = fmt.Sprintf("%d of its %d pods are still old", old, have)
	case available < min(s.ready, wanted):
		s.lacks.Message = fmt.Sprintf("%d of its %d pods are available", available, wanted)
	}
}

func (s *subject) keeps(old []string, why string) {
	if len(old) > 0 {
		s.left = fmt.Sprintf("keeps old pods, as %s: %s", why, report.Names(old))
	}
}

func (sc scan) deployment(ctx context.Context, ref operands.Ref, d *appsv1.Deployment) (subject, error) {
	s, status, wanted := subjectOf(ref, d), d.Status, ptr.Deref(d.Spec.Replicas, 1)
	old := int(status.Replicas - status.UpdatedReplicas)
	switch s.unseen = status.ObservedGeneration < d.Generation; {
	case s.unseen:
		return s, nil
	case d.Spec.Paused && status.UpdatedReplicas < wanted:
		s.left = fmt.Sprintf("is paused, with %d of its %d pods updated", status.UpdatedReplicas, wanted)
		return s, nil
	case d.Spec.Paused, old == 0 && status.AvailableReplicas >= wanted:
		s.ready = int(status.AvailableReplicas)
		return s, nil
	}
	err := sc.eachPod(ctx, ref, d.Spec.Selector, func(p *corev1.Pod) {
		// One that ends on a dead node has been replaced.
		if p.DeletionTimestamp == nil || sc.down[p.Spec.NodeName] == nil {
			s.count(p, sc)
		}
	}, operands.Unfinished)
	s.expect(int(wanted)-len(s.stranded), old, int(status.AvailableReplicas))
	s.lacks.Detail = replicaFailure(d)
	return s, err
}

// replicaFailure says why a Deployment's pods cannot be made, if that is so.
func replicaFailure(d *appsv1.Deployment) string {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return c.Message
		}
	}
	return ""
}

func (sc scan) statefulSet(ctx context.Context, ref operands.Ref, set *appsv1.StatefulSet) (subject, error) {
	s, status, wanted := subjectOf(ref, set), set.Status, ptr.Deref(set.Spec.Replicas, 1)
	if s.unseen = status.ObservedGeneration < set.Generation; s.unseen {
		return s, nil
	}
	if status.UpdatedReplicas >= wanted && status.AvailableReplicas >= wanted {
		s.ready = int(status.AvailableReplicas)
		return s, nil
	}
	var kept []string
	behind := 0
	err := sc.eachPod(ctx, ref, set.Spec.Selector, func(p *corev1.Pod) {
		switch live := s.count(p, sc); {
		case !live, p.Labels[appsv1.ControllerRevisionHashLabelKey] == status.UpdateRevision:
		case rolls(set, p.Name):
			behind++
		default:
			kept = append(kept, p.Name)
		}
	}, operands.Unfinished)
	s.expect(int(wanted)-len(s.stranded), behind, int(status.AvailableReplicas))
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		s.keeps(kept, onDelete)
	} else {
		s.keeps(kept, fmt.Sprintf("its partition is %d", partition(set)))
	}
	return s, err
}

// rolls reports whether a StatefulSet's controller replaces a pod that is old.
func rolls(set *appsv1.StatefulSet, pod string) bool {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod, set.Name+"-")) // The controller has made the name.
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType && ordinal-first >= partition(set)
}

func partition(set *appsv1.StatefulSet) int {
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return int(ptr.Deref(rolling.Partition, 0))
	}
	return 0
}
