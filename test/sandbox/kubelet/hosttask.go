package kubelet

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// Outcome is a test's say in a host task. With the zero value, the task does its work.
type Outcome struct {
	// Hold keeps the task running, with nothing done yet, until the channel is closed.
	Hold <-chan struct{}
	// Fail, if set, makes the task fail with this message and change nothing.
	Fail string
	// Pretend makes the task succeed and change nothing.
	Pretend bool
}

// HostTask is the record of a task that a node has begun.
type HostTask struct {
	hosttask.Task
	Node string
	// Cordoned and Pods describe the node as the task began. Pods has "NAMESPACE/NAME"
	// for each pod that had not ended, the task's own included.
	Cordoned bool
	Pods     []string
	// Finished is false while the task runs. Err is why it failed.
	Finished bool
	Err      error
	// Message is the termination message of a task that has succeeded.
	Message string
}

type hostRun struct {
	HostTask
	done chan struct{}
}

// OnHostTask has decide called as each task begins, from that task's goroutine. nil removes it.
func (n *Nodes) OnHostTask(decide func(node string, task hosttask.Task) Outcome) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.onHostTask = decide
}

// HostTasks returns the tasks in the order in which they began.
func (n *Nodes) HostTasks() (tasks []HostTask) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, run := range n.hostRuns {
		tasks = append(tasks, run.HostTask)
	}
	return tasks
}

func (w *worker) runHostTask(ctx, nodeCtx context.Context, pod *corev1.Pod) {
	run, err := w.beginHostTask(ctx, nodeCtx, pod)
	if err == nil {
		w.report((*state).start)
		select {
		case <-ctx.Done():
			return
		case <-run.done:
			err = run.Err
		}
	}
	if err != nil {
		w.report(func(s *state) { s.exit(1, err.Error()) })
		return
	}
	w.report(func(s *state) { s.exit(0, run.Message) })
}

// beginHostTask lets the work outlive the pod, and attaches a later pod of the same attempt
// to it, as the host's systemd does.
func (w *worker) beginHostTask(ctx, nodeCtx context.Context, pod *corev1.Pod) (*hostRun, error) {
	var record HostTask
	env, err := w.environment(ctx, pod)
	for ; err != nil; env, err = w.environment(ctx, pod) {
		w.report(func(s *state) { s.container = waiting("CreateContainerConfigError", err.Error()) })
		if !pause(ctx, restartDelay) {
			return nil, err
		}
	}
	if record, err = w.nodes.describe(ctx, w.node.name); err != nil {
		return nil, err
	}
	if record.Task, err = hosttask.ParseTask(env.expandAll(pod.Spec.Containers[0].Args[1:])); err != nil {
		return nil, err
	}
	return w.nodes.attach(nodeCtx, record), nil
}

func (n *Nodes) attach(ctx context.Context, record HostTask) *hostRun {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.hostRuns, func(run *hostRun) bool {
		return run.Node == record.Node && run.Action == record.Action && run.Attempt == record.Attempt
	}); i >= 0 && record.Action != hosttask.Prepare && record.Action != hosttask.Snapshot { // These run in the pod itself.
		return n.hostRuns[i]
	}
	run, decide := &hostRun{HostTask: record, done: make(chan struct{})}, n.onHostTask
	n.hostRuns = append(n.hostRuns, run)
	n.running.Go(func() {
		var outcome Outcome
		if decide != nil {
			outcome = decide(record.Node, record.Task)
		}
		message, err := n.conclude(ctx, record, outcome)
		n.mu.Lock()
		defer n.mu.Unlock()
		run.Finished, run.Message, run.Err = true, message, err
		close(run.done)
	})
	return run
}

func (n *Nodes) conclude(ctx context.Context, record HostTask, outcome Outcome) (message string, err error) {
	if outcome.Hold != nil {
		select {
		case <-outcome.Hold:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	switch {
	case outcome.Fail != "":
		return "", errors.New(outcome.Fail)
	case outcome.Pretend:
		return "", nil
	case record.Action == hosttask.Snapshot:
		return n.snapshot(ctx, n.named(record.Node), record.Version)
	}
	return "", n.perform(ctx, n.named(record.Node), record.Task)
}

func (n *Nodes) describe(ctx context.Context, name string) (HostTask, error) {
	for {
		node, nodeErr := n.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		pods, podErr := n.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
			FieldSelector: "spec.nodeName=" + name + ",status.phase!=Succeeded,status.phase!=Failed",
		})
		if err := errors.Join(nodeErr, podErr); err != nil {
			if !pause(ctx, retryDelay) {
				return HostTask{}, err
			}
			continue
		}
		record := HostTask{Node: name, Cordoned: node.Spec.Unschedulable}
		for _, pod := range pods.Items {
			record.Pods = append(record.Pods, pod.Namespace+"/"+pod.Name)
		}
		return record, nil
	}
}
