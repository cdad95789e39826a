package kubelet

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// worker looks after one pod. One goroutine runs the pod and says what state it is in.
// Another keeps the API server told, whatever happens to that in between.
type worker struct {
	nodes *Nodes
	node  *node
	ip    string

	pod     atomic.Pointer[corev1.Pod]
	state   atomic.Pointer[state]
	ended   atomic.Bool
	changed chan struct{}
	// terminate asks the pod to end. forget does too, and ends the reporting.
	terminate, forget context.CancelFunc
}

func (n *Nodes) startWorker(node *node, pod *corev1.Pod) *worker {
	w := &worker{nodes: n, node: node, ip: n.newAddress(pod), changed: make(chan struct{}, 1)}
	w.pod.Store(pod)
	w.state.Store(&state{container: waiting("ContainerCreating", "")})
	exists, forget := context.WithCancel(node.life)
	wanted, terminate := context.WithCancel(exists)
	w.terminate, w.forget = terminate, forget
	n.running.Go(func() { w.keepReported(exists) })
	n.running.Go(func() {
		w.run(wanted, node.life)
		w.ended.Store(true)
		w.wake()
	})
	return w
}

// newAddress gives the updater a loopback address, in a range that the API server's port keeps
// apart from other sandboxes. Other pods listen nowhere, and a Service would refuse such an address.
func (n *Nodes) newAddress(pod *corev1.Pod) string {
	if command(pod) == "run" {
		port := n.opts.ControlPlane.Port()
		return fmt.Sprintf("127.%d.%d.%d", port>>8, port&0xff, 1+n.updaterPods.Add(1)%254)
	}
	i := n.otherPods.Add(1)
	return fmt.Sprintf("10.244.%d.%d", i>>8&0xff, i&0xff)
}

func (w *worker) observe(pod *corev1.Pod) {
	w.pod.Store(pod)
	if pod.DeletionTimestamp != nil {
		w.terminate()
	}
	w.wake()
}

// report changes the pod's state. Only the goroutine that runs the pod calls it.
func (w *worker) report(change func(*state)) {
	next := *w.state.Load()
	change(&next)
	w.state.Store(&next)
	w.wake()
}

func (w *worker) wake() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *worker) keepReported(ctx context.Context) {
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
		case <-again:
		}
		again = nil
		if w.node.down.Load() || w.sync(ctx) != nil {
			again = time.After(retryDelay)
		}
	}
}

// sync makes one write. The watch then shows the result, which leads to the next.
func (w *worker) sync(ctx context.Context) error {
	ended, pod := w.ended.Load(), w.pod.Load().DeepCopy()
	pods := w.nodes.client.CoreV1().Pods(pod.Namespace)
	if status := podStatus(pod, w.state.Load(), w.ip); !equality.Semantic.DeepEqual(status, pod.Status) {
		pod.Status = status
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	if !ended || pod.DeletionTimestamp == nil {
		return nil
	}
	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}
