package kubelet

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// workers holds the worker of each pod on a simulated node. Only watchPods's goroutine uses it.
type workers map[types.UID]*worker

// watchPods does without an informer, whose backoff would leave the nodes deaf
// for up to half a minute after the API server's restart.
func (n *Nodes) watchPods(ctx context.Context) {
	all := workers{}
	for ok := true; ok; ok = pause(ctx, retryDelay) {
		n.listAndWatch(ctx, all)
	}
}

func (n *Nodes) listAndWatch(ctx context.Context, all workers) {
	pods := n.client.CoreV1().Pods(metav1.NamespaceAll)
	list, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	vanished := maps.Clone(all)
	for i := range list.Items {
		delete(vanished, list.Items[i].UID)
		n.observe(all, &list.Items[i])
	}
	for uid := range vanished {
		all.forget(uid)
	}
	changes, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			return
		case event.Type == watch.Deleted:
			all.forget(pod.UID)
		default:
			n.observe(all, pod)
		}
	}
}

func (n *Nodes) observe(all workers, pod *corev1.Pod) {
	node := n.named(pod.Spec.NodeName)
	if node == nil || node.off() {
		return
	}
	if all[pod.UID] == nil {
		all[pod.UID] = n.startWorker(node, pod)
	}
	all[pod.UID].observe(pod)
}

func (all workers) forget(uid types.UID) {
	if w := all[uid]; w != nil {
		w.forget()
		delete(all, uid)
	}
}
