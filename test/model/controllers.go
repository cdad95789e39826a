package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *Cluster) control(w *running) {
	if w.deploys() {
		c.controlReplicas(w)
	} else {
		c.controlMembers(w)
	}
}

// controlReplicas is the ReplicaSet's controller. It counts the pods that have its hash, and replaces one that is still shutting down.
func (c *Cluster) controlReplicas(w *running) {
	owned := c.replicas(w)
	for range len(w.Nodes) - len(owned) {
		c.createPod(w, len(w.Nodes))
	}
	cost := func(pod *corev1.Pod) int {
		n, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost])
		return n
	}
	progress := func(pod *corev1.Pod) int {
		return count(pod.Spec.NodeName != "", pod.Status.Phase == corev1.PodRunning, serves(pod))
	}
	slices.SortStableFunc(owned, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(progress(a), progress(b)), cmp.Compare(cost(a), cost(b)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	for _, surplus := range owned[:max(len(owned)-len(w.Nodes), 0)] {
		c.delete(surplus)
	}
}

func (c *Cluster) replicas(w *running) []*corev1.Pod {
	return slices.DeleteFunc(all[*corev1.Pod](c, w.Name), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || w.deploys() && pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != templateHash
	})
}

func count(facts ...bool) int {
	return len(slices.DeleteFunc(facts, func(fact bool) bool { return !fact }))
}

// controlMembers replaces a member's pod once that is gone.
func (c *Cluster) controlMembers(w *running) {
	pods := all[*corev1.Pod](c, w.Name)
	for member := range w.Nodes {
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return w.pods[pod.UID].member == member })
		if i < 0 {
			if w.missed[member] = cmp.Or(w.missed[member], time.Now()); time.Since(w.missed[member]) >= w.Reaction {
				c.createPod(w, member)
				delete(w.missed, member)
			}
		}
		if w.Owner == OrderedSet && (i < 0 || !serves(pods[i])) {
			return
		}
	}
}

func (w *running) nextFault(member int) Fault {
	if member < w.Broken {
		return Crashes
	} else if w.created >= len(w.Nodes)+w.Spared {
		return w.Fault
	}
	return NoFault
}

// createPod returns nil if the pod is refused.
func (c *Cluster) createPod(w *running, member int) *corev1.Pod {
	fault, template := w.nextFault(member), w.template()
	if fault == IsRefused {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}
	pod.Namespace, pod.GenerateName, pod.OwnerReferences = w.Name, w.controller.Name+"-", []metav1.OwnerReference{w.controller}
	if pod.Name = fmt.Sprint(pod.GenerateName, "x", w.created); w.controller.Kind == "StatefulSet" {
		pod.Name = fmt.Sprint(pod.GenerateName, member)
	} else if w.deploys() {
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = templateHash
	}
	if w.Room == LocalVolumes {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.claim(member)}}}}
	}
	c.put(pod)
	w.created++
	w.pods[pod.UID] = instance{member, fault}
	return pod
}

// report writes the statuses of a workload and of its budget.
func (c *Cluster) report(w *running) {
	owned, wanted := c.replicas(w), int32(len(w.Nodes))
	present := int32(len(owned))
	ready := int32(len(slices.DeleteFunc(owned, func(pod *corev1.Pod) bool { return !serves(pod) })))
	for _, d := range all[*appsv1.Deployment](c, w.Name) {
		edit(c, d, func(d *appsv1.Deployment) {
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: present, UpdatedReplicas: present, ReadyReplicas: ready, AvailableReplicas: ready}
		})
	}
	for _, set := range all[*appsv1.ReplicaSet](c, w.Name) {
		edit(c, set, func(set *appsv1.ReplicaSet) {
			set.Status = appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: present, ReadyReplicas: ready, AvailableReplicas: ready}
			if present < wanted {
				set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: "exceeded quota"}}
			}
		})
	}
	for _, set := range all[*appsv1.StatefulSet](c, w.Name) {
		edit(c, set, func(set *appsv1.StatefulSet) {
			set.Status = appsv1.StatefulSetStatus{ObservedGeneration: 1, Replicas: present, UpdatedReplicas: present, ReadyReplicas: ready, AvailableReplicas: ready}
		})
	}
	for _, set := range all[*appsv1.DaemonSet](c, w.Name) {
		edit(c, set, func(set *appsv1.DaemonSet) {
			set.Status = appsv1.DaemonSetStatus{ObservedGeneration: 1, DesiredNumberScheduled: wanted, CurrentNumberScheduled: present, UpdatedNumberScheduled: present, NumberReady: ready, NumberAvailable: ready}
		})
	}
	for _, budget := range all[*policyv1.PodDisruptionBudget](c, w.Name) {
		healthy, desired := int32(len(c.ready(w.Name))), int32(w.MinAvailable)
		edit(c, budget, func(b *policyv1.PodDisruptionBudget) {
			b.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: wanted, CurrentHealthy: healthy, DesiredHealthy: desired, DisruptionsAllowed: max(healthy-desired, 0)}
		})
	}
}
