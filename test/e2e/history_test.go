//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// history is every state of a Service's endpoints, oldest first.
type history []state

type state struct {
	at    time.Time
	ready int
	// pods leaves out those that are shutting down.
	pods []placedPod
}

type placedPod struct{ name, node string }

func (h *history) record(at time.Time, endpoints []discoveryv1.Endpoint) {
	s := state{at: at}
	for _, endpoint := range endpoints {
		pod := placedPod{endpoint.TargetRef.Name, *endpoint.NodeName}
		if ptr.Deref(endpoint.Conditions.Terminating, false) || slices.Contains(s.pods, pod) {
			continue
		}
		if s.pods = append(s.pods, pod); ptr.Deref(endpoint.Conditions.Ready, false) {
			s.ready++
		}
	}
	*h = append(*h, s)
}

func (h history) fewest() int {
	return slices.MinFunc(h, func(a, b state) int { return a.ready - b.ready }).ready
}

func (h history) timeBelow(want int) (total time.Duration) {
	for i, s := range h[:len(h)-1] {
		if s.ready < want {
			total += h[i+1].at.Sub(s.at)
		}
	}
	return total
}

func (h history) neverBelow(want int) (err error) {
	for _, s := range h {
		if s.ready < want {
			err = errors.Join(err, fmt.Errorf("%s: %d ready endpoints of %v, want %d", s.at.Format(time.StampMilli), s.ready, s.pods, want))
		}
	}
	return err
}

// changes lists the pods that left and those that came, each in order.
func (h history) changes() (left, came []placedPod) {
	for i, s := range h[1:] {
		left = append(left, without(h[i].pods, s.pods)...)
		came = append(came, without(s.pods, h[i].pods)...)
	}
	return left, came
}

func without(pods, others []placedPod) []placedPod {
	return slices.DeleteFunc(slices.Clone(pods), func(p placedPod) bool { return slices.Contains(others, p) })
}

// routes gives the nodes of each replica, such as "n2>n3>n2". Nothing ties a pod to its replacement,
// so the nth pod to come is taken to replace the nth to leave.
func (h history) routes() (routes []string) {
	left, came := h.changes()
	for _, pod := range h[0].pods {
		nodes := []string{pod.node}
		for i := range min(len(left), len(came)) {
			if left[i] == pod {
				pod = came[i]
				nodes = append(nodes, pod.node)
			}
		}
		routes = append(routes, strings.Join(nodes, ">"))
	}
	slices.Sort(routes)
	return routes
}

func (h history) allMoved() error {
	left, _ := h.changes()
	if stayed := without(h[0].pods, left); len(stayed) > 0 {
		return fmt.Errorf("%v never moved", stayed)
	}
	return nil
}
