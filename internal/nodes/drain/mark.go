package drain

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// unprunable keeps Argo CD, which takes a pod without an owner for its own, from pruning it.
var unprunable = map[string]string{"argocd.argoproj.io/sync-options": "Prune=false", "argocd.argoproj.io/compare-options": "IgnoreExtraneous"}

// mark is all that is needed to end an isolation. It is written in one request with the isolation, so no crash parts them.
type mark struct {
	ReplicaSet types.UID `json:"replicaSet"`
	Deployment types.UID `json:"deployment"`
	Drain      types.UID `json:"drain"`
	Since      time.Time `json:"since"`
	Deadline   time.Time `json:"deadline"`
	// Serving is how many pods were Ready, this one included. The drain does not wait for replicas that were missing.
	Serving int `json:"serving"`
	// Newest is when the youngest of them was created, by the API server's clock.
	Newest time.Time `json:"newest,omitzero"`
	// Failed means that a replacement has not worked. The pod then stays until one does.
	Failed bool `json:"failed,omitempty"`
}

// markOf takes a pod that has a controller for that controller's, whatever labels it was copied with.
func markOf(pod *corev1.Pod) (m mark, isolated bool) {
	if _, labelled := pod.Labels[workload.IsolatedLabel]; !labelled || metav1.GetControllerOfNoCopy(pod) != nil {
		return mark{}, false
	}
	return m, json.Unmarshal([]byte(pod.Annotations[workload.IsolatedLabel]), &m) == nil
}

func isIsolated(pod *corev1.Pod) bool {
	_, isolated := markOf(pod)
	return isolated
}

// isolate takes a pod out of its ReplicaSet, which then starts another, or changes its mark. The pod stays in its Services.
func (d Drainer) isolate(ctx context.Context, pod *corev1.Pod, m mark) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return d.patchPod(ctx, pod, func() {
		delete(pod.Labels, hashLabel)
		pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == m.ReplicaSet })
		metav1.SetMetaDataLabel(&pod.ObjectMeta, workload.IsolatedLabel, "true")
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, workload.IsolatedLabel, string(text))
		for key, value := range unprunable {
			pod.Annotations[key] = cmp.Or(pod.Annotations[key], value)
		}
	})
}

// rejoin is the reverse of isolate. It names the owner too, or the pod would seem to have none until it is adopted.
func (d Drainer) rejoin(ctx context.Context, pod *corev1.Pod, set *appsv1.ReplicaSet) error {
	return d.patchPod(ctx, pod, func() {
		delete(pod.Labels, workload.IsolatedLabel)
		delete(pod.Annotations, workload.IsolatedLabel)
		maps.DeleteFunc(pod.Annotations, func(key, value string) bool {
			return value != "" && unprunable[key] == value && set.Spec.Template.Annotations[key] == ""
		})
		metav1.SetMetaDataLabel(&pod.ObjectMeta, hashLabel, set.Spec.Template.Labels[hashLabel])
		pod.OwnerReferences = append(pod.OwnerReferences, *metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")))
	})
}

// patchPod fails if the pod has changed since it was read.
func (d Drainer) patchPod(ctx context.Context, pod *corev1.Pod, change func()) error {
	patch := client.MergeFromWithOptions(pod.DeepCopy(), client.MergeFromWithOptimisticLock{})
	change()
	data, err := patch.Data(pod)
	if err == nil {
		_, err = d.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, patch.Type(), data, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("change pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
