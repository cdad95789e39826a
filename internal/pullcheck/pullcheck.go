// Package pullcheck proves that nodes can pull from the mirror, with a short unprivileged pod on each.
package pullcheck

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/finding"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/parallel"
)

const (
	// atOnce spares the mirror and the API server.
	atOnce = 50
	// enoughFailures ends a round whose cause is plainly not one node's.
	enoughFailures = 50

	// label marks the pods. Its value says who has made them.
	label     = "update.shturval.dev/pull-check"
	byPlan    = "plan"
	byUpdater = "updater"
)

// Request names what is to be proved.
type Request struct {
	// Image is one of the updater's, under the mirror's own name.
	Image string
	Nodes []kubeadm.Node
	// Owner takes the pods with it, should nobody else remove them.
	Owner *v1.ShturvalUpdate
	// Blocked is true if another check keeps the update from starting.
	Blocked bool
}

// Func answers a request.
type Func func(context.Context, Request) finding.List

// Now returns a Func that tries every node, and waits for that.
func Now(c kubernetes.Interface) Func {
	return func(ctx context.Context, r Request) (found finding.List) {
		for _, v := range (round{client: c, maker: byPlan, Request: r}).run(ctx, func() {}) {
			v.note(&found)
		}
		return found
	}
}

type result int

const (
	// untried is also the result of a request that the API server has failed.
	untried result = iota
	pulled
	failed
	// refused is a pod that admission or the kubelet will not run, which says nothing about pulls.
	refused
)

type verdict struct {
	node    kubeadm.Node
	result  result
	message string
}

func (v verdict) note(found *finding.List) {
	switch object := "Node " + v.node.Name; v.result {
	case failed:
		found.Add(v1.CheckNodesPull, v1.ReasonNodeCannotPull, object, v.message,
			"give its container runtime the mirror's address, CA and password: stm install does that, and again for nodes that have joined since")
	case refused:
		found.Unknown(v1.CheckNodesPull, object, v.message)
	case untried:
		if v.message != "" {
			found.Unread(object, errors.New(v.message), v1.CheckNodesPull)
		}
	case pulled:
	}
}

// round tries each node of a request once.
type round struct {
	client kubernetes.Interface
	maker  string
	Request
}

func (r round) run(ctx context.Context, onTried func()) []verdict {
	r.removeLeftovers(ctx)
	var failures atomic.Int32
	return parallel.Map(atOnce, r.Nodes, func(n kubeadm.Node) verdict {
		v := verdict{node: n}
		if failures.Load() >= enoughFailures {
			return v
		}
		if v.result, v.message = r.try(ctx, n.Name); v.result == failed {
			failures.Add(1)
		}
		onTried()
		return v
	})
}

// removeLeftovers is for a process that was killed. The updater runs one round at a time, while plans may run side by side.
func (r round) removeLeftovers(ctx context.Context) {
	pods, err := r.client.CoreV1().Pods(v1.Namespace).List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		if r.maker == byUpdater && pod.Labels[label] == byUpdater || time.Since(pod.CreationTimestamp.Time) > 2*patience {
			r.remove(ctx, pod.Name)
		}
	}
}
