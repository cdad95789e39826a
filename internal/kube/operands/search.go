package operands

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// Unfinished selects the pods that have neither succeeded nor failed.
var Unfinished = client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")}

// rolledKinds have a status that sums up their pods.
var rolledKinds = []schema.GroupKind{Deployment, StatefulSet, DaemonSet}

// Operand is what a release causes to run.
type Operand struct {
	Ref
	// Cause is the strongest.
	Cause
	// runsIn is a namespace also where a pod's owner has none.
	runsIn string
}

// Workloads finds the Deployments, StatefulSets and DaemonSets that the releases cause, and do not have in their manifests. It reads only metadata.
func (x *Index) Workloads(ctx context.Context) (found []Operand, err error) {
	for _, kind := range rolledKinds {
		if err := x.sift(ctx, kind, func(o Operand) {
			if o.Link != Own {
				found = append(found, o)
			}
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// EachPod visits the unfinished pods that the releases cause by way of no such workload, their own Jobs' too, each with the owner that outlasts it.
// It holds one page at a time, and reads whole pods only in the namespaces that have any.
func (x *Index) EachPod(ctx context.Context, visit func(*corev1.Pod, Operand)) error {
	// The API server then leaves out the pods of Deployments and DaemonSets, which are most.
	selector, err := labels.Parse("!pod-template-hash,!pod-template-generation")
	if err != nil {
		return err
	}
	others, namespaces := client.MatchingLabelsSelector{Selector: selector}, sets.New[string]()
	if err := x.sift(ctx, Pod, func(o Operand) { namespaces.Insert(o.runsIn) }, Unfinished, others); err != nil {
		return err
	}
	for _, namespace := range sets.List(namespaces) {
		err := kubeclient.Each(ctx, x.client, &corev1.PodList{}, func(pod *corev1.Pod) error {
			return x.offer(ctx, linkOf(Pod, &pod.ObjectMeta), func(o Operand) {
				if !isTask(pod, o) {
					visit(pod, o)
				}
			})
		}, client.InNamespace(namespace), Unfinished, others)
		if err != nil {
			return fmt.Errorf("list the pods of %s: %w", namespace, err)
		}
	}
	return nil
}

// isTask finds a pod that a service runs for a user, such as a build's agent: only its namespace links it, and it runs to completion.
func isTask(pod *corev1.Pod, o Operand) bool {
	return o.Link == Beside && len(pod.OwnerReferences) == 0 && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
}

// sift finds the operands of a kind.
func (x *Index) sift(ctx context.Context, kind schema.GroupKind, found func(Operand), options ...client.ListOption) error {
	for _, scope := range x.scopes() {
		err := eachMetadata(ctx, x.client, kind.WithVersion("v1"), func(object *metav1.ObjectMeta) error {
			return x.offer(ctx, linkOf(kind, object), found)
		}, append(options, client.InNamespace(scope))...)
		if err != nil {
			return fmt.Errorf("list each %s: %w", kind.Kind, err)
		}
	}
	return nil
}

// scopes returns the namespaces to search.
func (x *Index) scopes() []string {
	scopes := sets.New[string]()
	for i := range x.releases {
		if x.releases[i].Reaches() {
			return []string{metav1.NamespaceAll}
		}
		maps.Copy(scopes, x.releases[i].runsIn)
	}
	return sets.List(scopes)
}

// offer passes on an object that is an operand.
func (x *Index) offer(ctx context.Context, object link, found func(Operand)) error {
	if object.GroupKind == Pod && slices.Contains(rolledKinds, object.owner.GroupKind) {
		return nil
	}
	chain, err := x.chain(ctx, object)
	if err != nil {
		return err
	}
	causes, err := x.causes(ctx, chain)
	if len(causes) > 0 {
		found(Operand{lasting(chain), causes[0], object.Namespace})
	}
	return err
}

// lasting steps over what gets a new name each time that it is made.
func lasting(chain []link) Ref {
	for len(chain) > 1 && slices.Contains([]schema.GroupKind{Pod, Job, ReplicaSet}, chain[0].GroupKind) {
		chain = chain[1:]
	}
	return chain[0].Ref
}
