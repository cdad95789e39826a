package readiness

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// roll is how far a DaemonSet is.
type roll struct {
	// old and strandedOld are not being deleted yet.
	old, strandedOld []pod
	// Of the nodes that are down, the DaemonSet's status counts the desired ones, and its budget the unavailable ones.
	desired, unavailable sets.Set[string]
	// warming counts the pods that are Ready for less than minReadySeconds.
	warming int
}

func (sc scan) daemonSet(ctx context.Context, ref operands.Ref, set *appsv1.DaemonSet) (subject, error) {
	s, status := subjectOf(ref, set), set.Status
	if s.unseen = status.ObservedGeneration < set.Generation; s.unseen {
		return s, nil
	}
	if len(sc.down) == 0 && min(status.UpdatedNumberScheduled, status.NumberAvailable) >= status.DesiredNumberScheduled {
		s.ready = int(status.NumberAvailable)
		return s, nil
	}
	r, err := sc.readRoll(ctx, &s, set)
	wanted := int(status.DesiredNumberScheduled) - len(r.desired)
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		s.expect(wanted, 0, s.ready-r.warming)
		s.keeps(namesOf(r.old), onDelete)
		return s, err
	}
	s.expect(wanted, len(r.old), s.ready-r.warming)
	if s.ready+len(s.faulty) >= wanted && len(s.ending) == 0 && r.warming == 0 && len(r.old) > 0 {
		s.replace = r.heldUp(set, len(s.faulty))
	}
	return s, err
}

func (sc scan) readRoll(ctx context.Context, s *subject, set *appsv1.DaemonSet) (roll, error) {
	r := roll{desired: sets.New[string](), unavailable: sets.New[string]()}
	hash, err := sc.latestHash(ctx, set)
	if err != nil {
		return r, err
	}
	err = sc.eachPod(ctx, s.Ref, set.Spec.Selector, func(p *corev1.Pod) {
		old := p.DeletionTimestamp == nil && hash != "" && p.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] != hash
		ready := Condition(p, corev1.PodReady)
		if s.count(p, sc) {
			if old {
				r.old = append(r.old, podOf(p, sc.now))
			}
			if least := set.Spec.MinReadySeconds; least > 0 && ready.Status == corev1.ConditionTrue && sc.now.Sub(ready.LastTransitionTime.Time).Seconds() < float64(least) {
				r.warming++
			}
		} else if node := sc.down[nodeOf(p)]; node != nil {
			if old {
				r.strandedOld = append(r.strandedOld, podOf(p, sc.now))
			}
			if desires(set, node, p) {
				r.desired.Insert(node.Name)
			}
			if p.DeletionTimestamp != nil || ready.Status != corev1.ConditionTrue {
				r.unavailable.Insert(node.Name)
			}
		}
	}, operands.Unfinished)
	return r, err
}

// latestHash returns the label of the pods that are up to date. The controller records it before it reports a generation as seen.
func (sc scan) latestHash(ctx context.Context, set *appsv1.DaemonSet) (string, error) {
	var revisions appsv1.ControllerRevisionList
	err := sc.client.List(ctx, &revisions, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Template.Labels))
	var latest appsv1.ControllerRevision
	for _, revision := range revisions.Items {
		if metav1.IsControlledBy(&revision, set) && revision.Revision >= latest.Revision {
			latest = revision
		}
	}
	return latest.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], err
}

// desires reports whether a DaemonSet would put a pod on a node. The pod there shows the tolerations that the controller adds.
func desires(set *appsv1.DaemonSet, node *corev1.Node, p *corev1.Pod) bool {
	spec := set.Spec.Template.Spec
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node) // A faulty term matches nothing.
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, slices.Concat(spec.Tolerations, p.Spec.Tolerations),
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	return matches && !repelled
}

// heldUp returns the pods whose deletion lets a roll go on, where what is out of service has used up the whole budget.
// The controller then waits for good. The budget is kept, among the pods that serve.
func (r roll) heldUp(set *appsv1.DaemonSet, faulty int) []pod {
	rolling := set.Spec.UpdateStrategy.RollingUpdate
	if rolling == nil {
		return nil
	}
	scaled := func(value *intstr.IntOrString) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(set.Status.DesiredNumberScheduled), true) // Unset is 0.
		return n
	}
	// A surge is taken up only by a node that has both an old pod and a new one.
	if scaled(rolling.MaxSurge) > 0 {
		return r.strandedOld
	}
	if budget := max(scaled(rolling.MaxUnavailable), 1); len(r.unavailable)+faulty >= budget {
		return r.old[:min(budget, len(r.old))]
	}
	return nil
}

func namesOf(pods []pod) []string {
	names := make([]string, len(pods))
	for i, p := range pods {
		names[i] = p.name
	}
	return names
}
