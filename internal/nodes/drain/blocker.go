package drain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// blocker says why isolating a pod would be unsafe or could not work, or returns "".
func (r *reader) blocker(ctx context.Context, pod *corev1.Pod, l lineage) (string, error) {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch d := l.deployment; {
	case owner == nil:
		return "it has no controller", nil
	case owner.Kind == "StatefulSet":
		return "a StatefulSet cannot start a replacement while the pod has its name", nil
	case d == nil:
		return "only a Deployment can start a replacement first", nil
	case d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its Deployment has the strategy Recreate, and so wants no second pod", nil
	case surgeOf(d) == 0:
		return "its Deployment has a maxSurge of 0", nil
	case l.rolling() && stuck(d):
		return "its Deployment is stuck in a rollout, which has taken the surge", nil
	case l.set.Spec.Template.Spec.NodeName != "":
		return "its template names this node", nil
	}
	ns := r.in(ctx, pod.Namespace)
	if why, err := ns.singleWriter(pod); why != "" || err != nil {
		return why, err
	}
	return ns.needsHash(pod, l)
}

func surgeOf(d *appsv1.Deployment) int {
	surge, _ := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxSurge, max(int(*d.Spec.Replicas), 1), true) // It is validated.
	return surge
}

// rolling is true while the Deployment has pods of two templates, or has yet to act on a change.
func (l lineage) rolling() bool {
	active := slices.DeleteFunc(l.ownSets(), func(set appsv1.ReplicaSet) bool { return *set.Spec.Replicas == 0 })
	return len(active) > 1 || l.deployment.Status.ObservedGeneration < l.deployment.Generation
}

func stuck(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration >= d.Generation && (d.Spec.Paused || slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	}))
}

func (ns *namespace) singleWriter(pod *corev1.Pod) (string, error) {
	for _, v := range pod.Spec.Volumes {
		if v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil || v.VsphereVolume != nil || v.ISCSI != nil || v.FC != nil || v.RBD != nil {
			return "its volume " + v.Name + " is a disk for one writer", nil
		}
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claims, err := ns.claims()
		if err != nil {
			return "", fmt.Errorf("list PersistentVolumeClaims: %w", err)
		}
		shared := slices.ContainsFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool {
			return c.Name == v.PersistentVolumeClaim.ClaimName && (slices.Contains(c.Spec.AccessModes, corev1.ReadWriteMany) || slices.Equal(c.Spec.AccessModes, readOnly))
		})
		if !shared {
			return "its claim " + v.PersistentVolumeClaim.ClaimName + " is for one writer", nil
		}
	}
	return "", nil
}

var readOnly = []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}

// needsHash names what would lose the pod, or gain it, along with the label that isolation removes.
func (ns *namespace) needsHash(pod *corev1.Pod, l lineage) (string, error) {
	services, servicesErr := ns.services()
	budgets, budgetsErr := ns.budgets()
	policies, policiesErr := ns.policies()
	if err := cmp.Or(servicesErr, budgetsErr, policiesErr); err != nil {
		return "", fmt.Errorf("list what selects the pod: %w", err)
	}
	selectors := map[string][]*metav1.LabelSelector{"Deployment " + l.deployment.Name: {l.deployment.Spec.Selector}}
	for _, s := range services.Items {
		selectors["Service "+s.Name] = []*metav1.LabelSelector{{MatchLabels: s.Spec.Selector}}
	}
	for _, b := range budgets.Items {
		selectors["PodDisruptionBudget "+b.Name] = []*metav1.LabelSelector{b.Spec.Selector}
	}
	for _, p := range policies.Items {
		selectors["NetworkPolicy "+p.Name] = selectorsOf(p.Spec)
	}
	without := withoutHash(pod)
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		if slices.ContainsFunc(selectors[name], func(s *metav1.LabelSelector) bool { return selects(s, pod.Labels) != selects(s, without) }) {
			return name + " selects on the label " + hashLabel, nil
		}
	}
	if i := slices.IndexFunc(l.sets, func(set appsv1.ReplicaSet) bool { return selects(set.Spec.Selector, without) }); i >= 0 {
		return "ReplicaSet " + l.sets[i].Name + " would adopt it", nil
	}
	return "", nil
}

// withoutHash returns the labels that select a pod once it is isolated.
func withoutHash(pod *corev1.Pod) map[string]string {
	labels := maps.Clone(pod.Labels)
	delete(labels, hashLabel)
	return labels
}
