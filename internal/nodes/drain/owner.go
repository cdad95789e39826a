package drain

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// owner names a workload: a Deployment, or else the controller of its pods.
type owner struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

func (o owner) String() string { return o.Kind + " " + o.Namespace + "/" + o.Name }

// owner finds none for a pod that nothing keeps running.
func (l lineage) owner(pod *corev1.Pod) (o owner, found bool) {
	if d := l.deployment; d != nil {
		return owner{"apps/v1", "Deployment", d.Namespace, d.Name, d.UID}, true
	}
	ref := metav1.GetControllerOfNoCopy(pod)
	if _, isReplica := workload.Of(pod); !isReplica || ref == nil {
		return o, false
	}
	return owner{ref.APIVersion, ref.Kind, pod.Namespace, ref.Name, ref.UID}, true
}

// shape is what an owner says of its pods. One that is gone or going wants none.
type shape struct {
	replicas    int
	minReady    time.Duration
	generation  int64
	selector    *metav1.LabelSelector
	annotations map[string]string
	// ordered is true for a StatefulSet that creates a pod only once those before it are ready.
	ordered bool
}

func (d Drainer) shapeOf(ctx context.Context, o owner) (shape, error) {
	var (
		object   metav1.Object
		replicas *int32
		minReady int32
		selector *metav1.LabelSelector
		ordered  bool
		err      error
	)
	switch apps := d.client.AppsV1(); o.APIVersion + " " + o.Kind {
	case "apps/v1 Deployment":
		got, getErr := apps.Deployments(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		object, replicas, minReady, selector, err = got, got.Spec.Replicas, got.Spec.MinReadySeconds, got.Spec.Selector, getErr
	case "apps/v1 ReplicaSet":
		got, getErr := apps.ReplicaSets(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		object, replicas, minReady, selector, err = got, got.Spec.Replicas, got.Spec.MinReadySeconds, got.Spec.Selector, getErr
	case "apps/v1 StatefulSet":
		got, getErr := apps.StatefulSets(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		object, replicas, minReady, selector, err = got, got.Spec.Replicas, got.Spec.MinReadySeconds, got.Spec.Selector, getErr
		ordered = got.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	default:
		// No client caches an unstructured object. A field named replicas need not count all of such an owner's pods.
		got := &unstructured.Unstructured{}
		got.SetAPIVersion(o.APIVersion)
		got.SetKind(o.Kind)
		object, err = got, d.cache.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Name}, got)
		// Its conversion webhook may be among what a drain has evicted.
		if client.IgnoreNotFound(err) != nil {
			return shape{replicas: -1}, nil //nolint:nilerr // Its pods tell enough.
		}
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && (object.GetUID() != o.UID || object.GetDeletionTimestamp() != nil):
		return shape{}, nil
	case err != nil:
		return shape{}, fmt.Errorf("read %s: %w", o, err)
	case replicas == nil:
		return shape{replicas: -1, generation: object.GetGeneration(), annotations: object.GetAnnotations()}, nil
	}
	return shape{replicas: int(*replicas), minReady: time.Duration(minReady) * time.Second, selector: selector, annotations: object.GetAnnotations(), ordered: ordered}, nil
}

// roll finds the replicas of some workloads on all nodes. It is not safe for concurrent use.
type roll struct {
	*reader
	owners []types.UID
	// unselected holds, by namespace and controller, the pods of owners without a selector. One list serves them all.
	unselected map[string]map[types.UID][]*corev1.Pod
}

func (r *reader) roll(owners ...types.UID) roll {
	return roll{r, owners, map[string]map[types.UID][]*corev1.Pod{}}
}

func (r roll) podsOf(ctx context.Context, o owner, s shape) (pods []*corev1.Pod, err error) {
	if s.selector == nil {
		return r.controlledBy(ctx, o)
	}
	controllers := map[types.UID]bool{o.UID: true}
	if o.Kind == "Deployment" {
		sets, err := r.in(ctx, o.Namespace).replicaSets()
		if err != nil {
			return nil, fmt.Errorf("list ReplicaSets: %w", err)
		}
		for i := range sets.Items {
			controllers[sets.Items[i].UID] = controllerUID(&sets.Items[i]) == o.UID
		}
	}
	err = r.eachPod(ctx, o.Namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(s.selector)}, func(pod *corev1.Pod) {
		if m, isolated := markOf(pod); !finished(pod) && (controllers[controllerUID(pod)] || isolated && m.Deployment == o.UID) {
			pods = append(pods, pod)
		}
	})
	return pods, err
}

func (r roll) controlledBy(ctx context.Context, o owner) ([]*corev1.Pod, error) {
	if r.unselected[o.Namespace] == nil {
		found := map[types.UID][]*corev1.Pod{}
		err := r.eachPod(ctx, o.Namespace, metav1.ListOptions{}, func(pod *corev1.Pod) {
			if _, isReplica := workload.Of(pod); isReplica && slices.Contains(r.owners, controllerUID(pod)) {
				found[controllerUID(pod)] = append(found[controllerUID(pod)], pod.DeepCopy())
			}
		})
		if err != nil {
			return nil, err
		}
		r.unselected[o.Namespace] = found
	}
	return r.unselected[o.Namespace][o.UID], nil
}
