package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// subject is one read of something that is waited for: a workload, the pods of one owner, or another object.
type subject struct {
	operands.Ref
	// spec changes with the object's spec, and when it is made anew.
	spec string
	// unseen is true until its controller has read that spec.
	unseen bool

	// These are its pods on the nodes that count. ending ones are in none of the others.
	ready          int
	faulty, ending []pod
	// serving counts the ready ones that do not run to completion, where pods were read.
	serving int
	// stranded pods are on a node that was down before the upgrade.
	stranded []pod

	// lacks says what is still to happen, other than a pod's start. It has only a Message while that may come by itself.
	lacks Fault
	// failed means that it will not come by itself, and busy that it is at work.
	failed, busy bool
	// shrunk means that it lacks pods which it had before the upgrade.
	shrunk bool
	// left says what stays as it was, by its owner's choice.
	left string
	// optedOut is true if it, its template or one of its pods says that it is not to be waited for.
	optedOut bool
	// replace holds the old pods that a DaemonSet's controller would delete now, but for those that are out of service.
	replace []pod
}

// pod is the little that is kept of one.
type pod struct {
	Fault
	namespace, name, node string
	uid                   types.UID
	// lasting is false for a pod that runs to completion.
	lasting, scheduled    bool
	created, unreadySince time.Time
}

func podOf(p *corev1.Pod, now time.Time) pod {
	return pod{
		Fault: faultOf(p, now), namespace: p.Namespace, name: p.Name, node: nodeOf(p), uid: p.UID,
		lasting: p.Spec.RestartPolicy == corev1.RestartPolicyAlways, scheduled: p.Spec.NodeName != "",
		created: p.CreationTimestamp.Time, unreadySince: cmp.Or(Condition(p, corev1.PodReady).LastTransitionTime, p.CreationTimestamp).Time,
	}
}

func (p pod) ref() operands.Ref {
	return operands.Ref{GroupKind: operands.Pod, Namespace: p.namespace, Name: p.name}
}

// nodeOf also knows the node of a DaemonSet's pod that is not scheduled yet.
func nodeOf(p *corev1.Pod) string {
	if a := p.Spec.Affinity; p.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, field := range term.MatchFields {
				if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
					return field.Values[0]
				}
			}
		}
	}
	return p.Spec.NodeName
}

func subjectOf(ref operands.Ref, o metav1.Object) subject {
	return subject{Ref: ref, spec: fmt.Sprintf("%s/%d", o.GetUID(), o.GetGeneration()), optedOut: operands.OptedOut(o.GetAnnotations(), templateOf(o).Annotations)}
}

// templateOf is empty for a kind that has none.
func templateOf(o metav1.Object) *corev1.PodTemplateSpec {
	switch o := o.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template
	case *appsv1.StatefulSet:
		return &o.Spec.Template
	case *appsv1.DaemonSet:
		return &o.Spec.Template
	}
	return &corev1.PodTemplateSpec{}
}

// count takes in a pod, and reports whether it is one that stays, on a node that counts.
func (s *subject) count(p *corev1.Pod, sc scan) (live bool) {
	s.optedOut = s.optedOut || operands.OptedOut(p.Annotations)
	switch seen := podOf(p, sc.now); {
	case sc.down[seen.node] != nil:
		s.stranded = append(s.stranded, seen)
		return false
	case p.DeletionTimestamp != nil:
		seen.Fault = Fault{Message: "it is being deleted"}
		s.ending = append(s.ending, seen)
		return false
	case seen.Reason == "":
		if s.ready++; seen.lasting {
			s.serving++
		}
	default:
		s.faulty = append(s.faulty, seen)
	}
	return true
}

// progress reads the same for as long as nothing moves. A crash loop is no movement.
func (s *subject) progress() string {
	uids := make([]types.UID, len(s.faulty))
	for i, p := range s.faulty {
		uids[i] = p.uid
	}
	return fmt.Sprint(s.spec, s.unseen, s.ready, len(s.ending), uids, s.lacks.Message, s.left)
}

// worstFirst puts the pods that may only be slow last.
func worstFirst(pods []pod) []pod {
	rank := func(p pod) int {
		return slices.Index([]string{ReasonImagePullFailed, ReasonContainerNotStarted, ReasonCrashLoop, podFailed, notReady}, p.Reason)
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b pod) int { return cmp.Compare(rank(a), rank(b)) })
}
