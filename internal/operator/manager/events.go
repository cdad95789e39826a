package manager

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// Singleton is the request for the cluster's one channel, or its one update.
var Singleton = ctrl.Request{NamespacedName: client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}}

// EnqueueSingleton maps any event to Singleton.
var EnqueueSingleton = handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return []ctrl.Request{Singleton} })

// AtStart asks for Singleton once.
var AtStart = source.Func(func(_ context.Context, q queue) error {
	q.Add(Singleton)
	return nil
})

// gather lets one reconcile serve the many changes that one machine's step brings.
const gather = 200 * time.Millisecond

// EnqueueSingletonSoon is EnqueueSingleton for a reconcile that reads every node.
var EnqueueSingletonSoon = after(func() time.Duration { return gather })

// EnqueueSingletonDebounced is for a reconcile that reads every node, and a change that no rollout waits for. In a large cluster, whose nodes
// change all the time, it is called less often, and so takes the same share of a processor.
func (m *Manager) EnqueueSingletonDebounced() handler.EventHandler {
	return after(func() time.Duration { return max(gather, m.NodeLister.Debounce()) })
}

// EnqueueSingletonAfterDeletion passes over all other events.
func EnqueueSingletonAfterDeletion(delay time.Duration) handler.EventHandler {
	return handler.Funcs{DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(Singleton, delay) }}
}

func after(delay func() time.Duration) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(Singleton, delay()) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(Singleton, delay()) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(Singleton, delay()) },
	}
}

// MachinesChanged asks for Singleton when Cluster API's objects change.
func (m *Manager) MachinesChanged() source.Source {
	return source.Func(func(_ context.Context, q queue) error {
		m.Machines.OnChange(func() { q.AddAfter(Singleton, gather) })
		return nil
	})
}

// NodeHealthChanged is NodeChanged, with the annotations and the disk pressure.
var NodeHealthChanged = predicate.Or(NodeChanged, changed(func(a, b *corev1.Node) bool {
	return !maps.Equal(a.Annotations, b.Annotations) || !kubeadm.Describe(a).DiskPressure.Equal(kubeadm.Describe(b).DiskPressure)
}))

// UpdateChanged lets through a new spec and a new phase. The phase is written after the record, which says whether nodes may go on.
var UpdateChanged = changed(func(a, b *v1.ShturvalUpdate) bool {
	return a.Generation != b.Generation || a.Status.Phase != b.Status.Phase
})

// PoolChanged passes over a pool's counts, and a cycle's progress within a state.
var PoolChanged = changed(func(a, b *v1.ShturvalNodePool) bool {
	return a.Generation != b.Generation || ptr.Deref(a.Status.Cycle, v1.CycleStatus{}).State != ptr.Deref(b.Status.Cycle, v1.CycleStatus{}).State
})

// NodeChanged passes over heartbeats.
var NodeChanged = changed(func(a, b *corev1.Node) bool {
	return readiness(a) != readiness(b) || !maps.Equal(a.Labels, b.Labels) || drain.Outdated(a.Spec.Taints) != drain.Outdated(b.Spec.Taints) ||
		a.Status.NodeInfo.KubeletVersion != b.Status.NodeInfo.KubeletVersion ||
		a.Status.NodeInfo.ContainerRuntimeVersion != b.Status.NodeInfo.ContainerRuntimeVersion || a.Annotations[v1.HostAnnotation] != b.Annotations[v1.HostAnnotation] ||
		a.Annotations[v1.UnfinishedAnnotation] != b.Annotations[v1.UnfinishedAnnotation]
})

// StepChanged passes over an operation's progress within a step.
var StepChanged = changed(func(a, b *v1.ShturvalNodeOperation) bool { return a.Status.Step != b.Status.Step })

// PlaceFreed lets through only the completion of an operation, and the end of one that was not completed.
var PlaceFreed = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool { return completed(e.ObjectNew) && !completed(e.ObjectOld) },
	DeleteFunc: func(e event.DeleteEvent) bool { return !completed(e.Object) },
}

func completed(object client.Object) bool {
	op, ok := object.(*v1.ShturvalNodeOperation)
	return ok && op.Status.Step == v1.StepCompleted
}

// SpecChanged is predicate.GenerationChangedPredicate, but sees an object that was made anew.
var SpecChanged = changed(func(a, b client.Object) bool { return a.GetGeneration() != b.GetGeneration() })

// changed also lets through an object that was deleted and made anew while the watch was cut off, which comes as an update.
func changed[T client.Object](differ func(a, b T) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, isBefore := e.ObjectOld.(T)
		after, isAfter := e.ObjectNew.(T)
		return isBefore && isAfter && (before.GetUID() != after.GetUID() || differ(before, after))
	}}
}

// readiness is asked at each heartbeat, for which kubeadm.Describe would parse the node's versions too.
func readiness(node *corev1.Node) corev1.ConditionStatus {
	_, c := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ptr.Deref(c, corev1.NodeCondition{}).Status
}
