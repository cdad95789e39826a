package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const readsInFlight = 8

// Before reads the workloads that have a Ready pod on a node, for Note. The client must have no cache.
func Before(ctx context.Context, c client.Client, node string, now time.Time) (map[operands.Ref]State, error) {
	r := newReader(ctx, c, node, now)
	here, err := r.onNode()
	if err != nil {
		return nil, err
	}
	refs := slices.DeleteFunc(slices.Collect(maps.Keys(here)), func(ref operands.Ref) bool {
		return here[ref].OptedOut || !slices.ContainsFunc(here[ref].Pods, func(m Pod) bool { return m.Ready })
	})
	return r.states(ctx, refs, 0)
}

// After reads the workloads of a note, for Left. Without a node, no DaemonSet has anything to return to.
func After(ctx context.Context, c client.Client, note *v1.WorkloadNote, node string, now time.Time, soak time.Duration) (map[operands.Ref]State, error) {
	var refs []operands.Ref
	for _, w := range note.List() {
		refs = append(refs, RefOf(w))
	}
	return newReader(ctx, c, node, now).states(ctx, refs, soak)
}

// reader is one snapshot. It lists the node's pods once, and those of a namespace at most once. It keeps no pod.
type reader struct {
	client client.Client
	node   string
	now    time.Time
	onNode func() (map[operands.Ref]State, error)

	mu         sync.Mutex
	namespaces map[string]func() (map[operands.Ref]State, error)
}

func newReader(ctx context.Context, c client.Client, node string, now time.Time) *reader {
	r := &reader{client: c, node: node, now: now, namespaces: map[string]func() (map[operands.Ref]State, error){}}
	r.onNode = sync.OnceValues(func() (map[operands.Ref]State, error) {
		return r.podsByWorkload(ctx, client.MatchingFields{"spec.nodeName": node})
	})
	return r
}

func (r *reader) states(ctx context.Context, refs []operands.Ref, soak time.Duration) (map[operands.Ref]State, error) {
	all, err := parallel.Gather(ctx, readsInFlight, refs, func(ctx context.Context, ref operands.Ref) (s State, err error) {
		if PerNode(ref) {
			s, err = r.agent(ctx, ref, soak)
		} else {
			s, err = r.moving(ctx, ref)
		}
		if err != nil {
			return s, fmt.Errorf("read %s: %w", ref, err)
		}
		return s, nil
	})
	if err != nil {
		return nil, err
	}
	states := make(map[operands.Ref]State, len(refs))
	for i, ref := range refs {
		states[ref] = all[i]
	}
	return states, nil
}

// podsByWorkload sorts pods by their workload. The updater itself is none: it looks after its own pods.
func (r *reader) podsByWorkload(ctx context.Context, options ...client.ListOption) (map[operands.Ref]State, error) {
	states := map[operands.Ref]State{}
	err := kubeclient.Each(ctx, r.client, &corev1.PodList{}, func(pod *corev1.Pod) error {
		if ref, is := Of(pod); is && (pod.Namespace != v1.Namespace || pod.Labels["app.kubernetes.io/name"] != v1.Name) {
			s := states[ref]
			s.Pods, s.OptedOut = append(s.Pods, PodOf(pod, r.now)), s.OptedOut || operands.OptedOut(pod.Annotations)
			states[ref] = s
		}
		return nil
	}, options...)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	return states, nil
}

func (r *reader) inNamespace(ctx context.Context, name string) (map[operands.Ref]State, error) {
	r.mu.Lock()
	if r.namespaces[name] == nil {
		r.namespaces[name] = sync.OnceValues(func() (map[operands.Ref]State, error) { return r.podsByWorkload(ctx, client.InNamespace(name)) })
	}
	list := r.namespaces[name]
	r.mu.Unlock()
	return list()
}

// agent reads a DaemonSet itself only if its pod would hold the node up.
func (r *reader) agent(ctx context.Context, ref operands.Ref, soak time.Duration) (State, error) {
	if r.node == "" {
		return State{Gone: true}, nil
	}
	here, err := r.onNode()
	if err != nil || slices.ContainsFunc(here[ref].Pods, func(m Pod) bool { return m.readyFor(soak, r.now) }) {
		return here[ref], err
	}
	s, template, _, err := r.owner(ctx, ref)
	s.Pods, s.OptedOut = here[ref].Pods, s.OptedOut || here[ref].OptedOut
	if err != nil || s.Gone || len(s.staying()) > 0 {
		return s, err
	}
	node := &corev1.Node{}
	err = r.client.Get(ctx, client.ObjectKey{Name: r.node}, node)
	s.Gone = apierrors.IsNotFound(err) || err == nil && template != nil && !runsOn(template.Spec, node)
	return s, client.IgnoreNotFound(err)
}

func runsOn(spec corev1.PodSpec, node *corev1.Node) bool {
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node) // A faulty term matches nothing.
	return matches && Tolerates(&spec, node) && (spec.NodeName == "" || spec.NodeName == node.Name)
}

// Tolerates passes over soft taints, and those of a node's condition, which end with it.
func Tolerates(spec *corev1.PodSpec, node *corev1.Node) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, spec.Tolerations, func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}, true)
	return !repelled
}

// moving counts pods and does not believe a status, which just after an eviction still has the old one.
func (r *reader) moving(ctx context.Context, ref operands.Ref) (State, error) {
	s, _, selector, err := r.owner(ctx, ref)
	if err != nil || s.Gone || s.OptedOut {
		return s, err
	}
	var found map[operands.Ref]State
	if selector == nil {
		found, err = r.inNamespace(ctx, ref.Namespace)
	} else {
		found, err = r.podsByWorkload(ctx, client.InNamespace(ref.Namespace), client.MatchingLabelsSelector{Selector: selector})
	}
	s.Pods, s.OptedOut = found[ref].Pods, found[ref].OptedOut
	return s, err
}

// owner reads a workload without its pods. There is no template or selector for a kind that we do not know.
func (r *reader) owner(ctx context.Context, ref operands.Ref) (s State, template *corev1.PodTemplateSpec, selector labels.Selector, err error) {
	get := func(object client.Object) {
		err = r.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, object)
		s.Gone, s.OptedOut = apierrors.IsNotFound(err) || object.GetDeletionTimestamp() != nil, operands.OptedOut(object.GetAnnotations())
		err = client.IgnoreNotFound(err)
	}
	replicated := func(replicas *int32, minReady int32, t *corev1.PodTemplateSpec, of *metav1.LabelSelector) {
		s.Replicas, s.MinReady, template = new(int(ptr.Deref(replicas, 1))), time.Duration(minReady)*time.Second, t
		selector, _ = metav1.LabelSelectorAsSelector(of) // The API server has checked it.
	}
	switch ref.GroupKind {
	case operands.Deployment:
		d := &appsv1.Deployment{}
		get(d)
		replicated(d.Spec.Replicas, d.Spec.MinReadySeconds, &d.Spec.Template, d.Spec.Selector)
	case operands.ReplicaSet:
		set := &appsv1.ReplicaSet{}
		get(set)
		replicated(set.Spec.Replicas, set.Spec.MinReadySeconds, &set.Spec.Template, set.Spec.Selector)
	case operands.StatefulSet:
		set := &appsv1.StatefulSet{}
		get(set)
		replicated(set.Spec.Replicas, set.Spec.MinReadySeconds, &set.Spec.Template, set.Spec.Selector)
		s.FirstOrdinal = int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	case operands.DaemonSet:
		set := &appsv1.DaemonSet{}
		get(set)
		template = &set.Spec.Template
	default:
		return r.custom(ctx, ref), nil, nil, nil
	}
	s.OptedOut = s.OptedOut || operands.OptedOut(template.Annotations)
	return s, template, selector, err
}

// custom does without an owner that it cannot read, be it for lack of the RBAC permission or for a conversion webhook that the drain has taken down.
func (r *reader) custom(ctx context.Context, ref operands.Ref) State {
	mapping, err := r.client.RESTMapper().RESTMapping(ref.GroupKind)
	if err != nil {
		return State{}
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, object); err != nil {
		return State{Gone: apierrors.IsNotFound(err)}
	}
	return State{Gone: object.DeletionTimestamp != nil, OptedOut: operands.OptedOut(object.Annotations), Generation: object.Generation}
}
