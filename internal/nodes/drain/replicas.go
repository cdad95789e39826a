package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// replicaPods is the pods of one Deployment on all nodes, as they are now. The Deployment's own
// status would not do: just after an isolation it still counts the old pod.
type replicaPods struct {
	lineage
	now    time.Time
	settle time.Duration
	// owned has those that a ReplicaSet counts. isolated has those that are shutting down too.
	owned, isolated []*corev1.Pod
}

// withReplicas keeps other drains away from the Deployment meanwhile, so that they share its surge.
// It gives the pod as it is now, and does nothing if that is gone or going.
func (d Drainer) withReplicas(ctx context.Context, l lineage, pod *corev1.Pod, now time.Time, settle time.Duration, act func(replicaPods, *corev1.Pod) error) error {
	defer d.locks.hold(l.deployment.UID)()
	selector := metav1.FormatLabelSelector(l.deployment.Spec.Selector)
	list, err := d.client.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return fmt.Errorf("list the pods of Deployment %s/%s: %w", pod.Namespace, l.deployment.Name, err)
	}
	f, sets, listed := replicaPods{lineage: l, now: now, settle: settle}, l.ownSets(), false
	for i := range list.Items {
		other := &list.Items[i]
		if other.UID == pod.UID {
			pod, listed = other, true
		}
		switch m, isolated := markOf(other); {
		case finished(other):
		case isolated && m.Deployment == l.deployment.UID:
			f.isolated = append(f.isolated, other)
		case other.DeletionTimestamp == nil && living(sets, controllerUID(other)) != nil:
			f.owned = append(f.owned, other)
		}
	}
	// A pod that is not listed may only have lost its labels.
	if !listed {
		current, err := d.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || current.UID != pod.UID {
			return client.IgnoreNotFound(err)
		}
		pod = current
	}
	if pod.DeletionTimestamp != nil {
		return nil
	}
	return act(f, pod)
}

func (f replicaPods) available(pod *corev1.Pod) bool {
	return proven(pod, time.Duration(f.deployment.Spec.MinReadySeconds)*time.Second, f.settle, f.now)
}

func count(pods []*corev1.Pod, match func(*corev1.Pod) bool) (n int) {
	for _, pod := range pods {
		if match(pod) {
			n++
		}
	}
	return n
}

// hasRoom reports whether the surge allows one more isolated pod. One that outlives its grace period is on a dead node, or held by a finalizer.
func (f replicaPods) hasRoom() bool {
	return count(f.isolated, func(p *corev1.Pod) bool { return p.DeletionTimestamp == nil || p.DeletionTimestamp.After(f.now) }) < surgeOf(f.deployment)
}

func (f replicaPods) serving() int {
	return count(slices.Concat(f.owned, f.isolated), func(p *corev1.Pod) bool { return steady(p, f.now) })
}

func (f replicaPods) newest() (created time.Time) {
	for _, p := range f.owned {
		if p.CreationTimestamp.After(created) {
			created = p.CreationTimestamp.Time
		}
	}
	return created
}

// mayGather is true where the replacement of a pod could land on the one node that has the other ready pods.
func (f replicaPods) mayGather(pod *corev1.Pod) bool {
	nodes := nodesOf(slices.DeleteFunc(slices.Clone(f.owned), func(p *corev1.Pod) bool { return !steady(p, f.now) || p.Spec.NodeName == pod.Spec.NodeName }))
	return len(nodes) == 1
}

// started returns a replacement that has a node and is not available, one that fails if there is any.
func (f replicaPods) started(pod *corev1.Pod) (found *corev1.Pod) {
	m, _ := markOf(pod)
	for _, p := range f.owned {
		fresh := p.CreationTimestamp.After(m.Newest) || !p.CreationTimestamp.Time.Before(m.Since.Truncate(time.Second))
		if fresh && p.Spec.NodeName != "" && !f.available(p) && !cameBack(p, pod) && (found == nil || failing(p, f.now)) {
			found = p
		}
	}
	return found
}

// covers reports whether the Deployment keeps its capacity without an isolated pod. Pods that were isolated later count,
// as they serve on, and do not count this one in turn. So the earliest goes first, and a busy neighbour cannot starve it.
func (f replicaPods) covers(pod *corev1.Pod) bool {
	m, _ := markOf(pod)
	owned := count(f.owned, func(p *corev1.Pod) bool { return f.available(p) && !cameBack(p, pod) })
	later := count(f.isolated, func(p *corev1.Pod) bool {
		other, _ := markOf(p)
		return f.available(p) && cmp.Or(other.Since.Compare(m.Since), cmp.Compare(p.Name, pod.Name)) > 0
	})
	return owned+later >= min(int(*f.deployment.Spec.Replicas), m.Serving)
}

// cameBack is true for a replacement on the node of the isolated pod.
func cameBack(replacement, isolated *corev1.Pod) bool {
	m, _ := markOf(isolated)
	return replacement.Spec.NodeName == isolated.Spec.NodeName && slices.ContainsFunc(replacement.Spec.Tolerations, toleratesCordon) &&
		!replacement.CreationTimestamp.Time.Before(m.Since.Truncate(time.Second))
}

// quotaLag is how long a quota may still count a pod that has just gone.
const quotaLag = 30 * time.Second

// trouble says what keeps an isolated pod's replacement, and whether waiting for the deadline is of no use.
func (f replicaPods) trouble(pod *corev1.Pod) (why string, hopeless bool) {
	m, _ := markOf(pod)
	if slices.ContainsFunc(f.owned, func(p *corev1.Pod) bool { return cameBack(p, pod) }) {
		return "the replacement has come to the same node", true
	}
	for _, set := range f.ownSets() {
		if i := slices.IndexFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }); i >= 0 {
			return "no replacement can be created: " + set.Status.Conditions[i].Message, f.now.Sub(m.Since) >= quotaLag
		}
	}
	if last := f.leastUseful(f.owned); last != nil && !f.available(last) {
		return "the replacement " + last.Name + " " + holdUp(last), false
	}
	return "no replacement has been created yet", false
}

// leastUseful returns the newest pod that is not available or, if all are, the newest.
func (f replicaPods) leastUseful(pods []*corev1.Pod) (last *corev1.Pod) {
	for _, p := range pods {
		if last == nil || f.available(last) && !f.available(p) || f.available(last) == f.available(p) && last.CreationTimestamp.Before(&p.CreationTimestamp) {
			last = p
		}
	}
	return last
}
