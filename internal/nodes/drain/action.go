package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Action is what a drain does about a pod.
type Action string

// The actions on a pod.
const (
	Stay    Action = "Stay"
	Block   Action = "Block"
	Evict   Action = "Evict"
	Isolate Action = "Isolate"
)

// verdict is the action on a pod, and why it is not isolated.
type verdict struct {
	lineage
	action Action
	why    string
	// reason and remedy belong to Block.
	reason, remedy string
	// required means that the pod must not leave before its replacement is there. chosen means that a setting has ruled out isolation.
	required, chosen bool
	reprieve         reprieve
}

// judge decides on a pod that has to leave. It changes nothing.
func (r *reader) judge(ctx context.Context, pod *corev1.Pod, o Options, now time.Time) (v verdict, err error) {
	if v.lineage, err = r.lineageOf(ctx, pod); err != nil {
		return v, err
	}
	if v.reprieve, err = r.reprieveOf(ctx, pod, o, now); err != nil {
		return v, err
	}
	setting := pod.Annotations[v1.IsolationAnnotation]
	if v.deployment != nil {
		setting = cmp.Or(v.deployment.Annotations[v1.IsolationAnnotation], setting)
	}
	setting = strings.ToLower(strings.TrimSpace(setting))
	v.required = setting == v1.IsolationRequired
	switch {
	case isIsolated(pod):
		v.action = Isolate
	case metav1.GetControllerOfNoCopy(pod) == nil && !o.EvictUnmanaged:
		v.block(v1.ReasonNoController, "has no controller, so nothing would replace it", "move or delete it, or set the drain's unmanagedPods to Evict")
	case o.KeepLocalData && len(localData(pod)) > 0:
		v.block(v1.ReasonLocalData, "would lose the emptyDir "+strings.Join(localData(pod), ", "), "save the data and delete the pod, or set the drain's localData to Evict")
	// YAML reads a bare off as false, which some tools then write as text.
	case setting == v1.IsolationOff, setting == "false", setting == "" && o.NoIsolation:
		v.action, v.why, v.chosen = Evict, "isolation is turned off", true
	case setting != "" && !v.required:
		v.block(v1.ReasonIsolationRequired, fmt.Sprintf("has %.64q in the annotation %s", setting, v1.IsolationAnnotation), "write off or required there")
	default:
		err = r.judgeIsolation(ctx, pod, &v)
	}
	return v, err
}

func (r *reader) judgeIsolation(ctx context.Context, pod *corev1.Pod, v *verdict) (err error) {
	v.why, err = r.blocker(ctx, pod, v.lineage)
	// A workload that insists may be counting on a node that an autoscaler has yet to add.
	if err == nil && v.why == "" && !v.required {
		v.why, err = r.nowhereElse(ctx, pod, v.lineage)
	}
	switch {
	case v.why == "":
		v.action = Isolate
	case v.required:
		v.block(v1.ReasonIsolationRequired, "requires isolation, but "+v.why, "change that, or remove the annotation "+v1.IsolationAnnotation)
	default:
		v.action = Evict
	}
	return err
}

func (v *verdict) block(reason, why, remedy string) {
	v.action, v.reason, v.why, v.remedy = Block, reason, why, remedy
}

// localData names the pod's emptyDir volumes.
func localData(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			names = append(names, volume.Name)
		}
	}
	return names
}

// schedulerLag is how long the scheduler may go on placing pods on a node after its cordon.
const schedulerLag = 10 * time.Second

// whyStay says why a drain leaves a pod on its node, or returns "".
func whyStay(pod *corev1.Pod, o Options) string {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case static:
		return "it is a static pod"
	case owner != nil && owner.Kind == "DaemonSet":
		return "it belongs to a DaemonSet"
	case finished(pod):
		return "it has finished"
	// The updater and its node pods must run for a cluster of one node to finish.
	case pod.Namespace == v1.Namespace && pod.Labels["app.kubernetes.io/name"] == v1.Name && (!o.MoveUpdater || owner == nil || owner.Kind != "ReplicaSet"):
		return "it is the updater's own"
	}
	return ""
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// ignoredCordon is true for a pod that came in spite of the cordon. Evicting it would only bring it back, for ever.
func ignoredCordon(pod *corev1.Pod, cordoned time.Time) bool {
	if isIsolated(pod) || pod.DeletionTimestamp != nil || pod.CreationTimestamp.Time.Before(cordoned) {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon) || pod.CreationTimestamp.After(cordoned.Add(schedulerLag))
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
		(t.Key == corev1.TaintNodeUnschedulable || t.Key == "" && t.Operator == corev1.TolerationOpExists)
}
