package update

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
)

// poolWork is a pool whose cycle has yet to bring it to the hop's version.
type poolWork struct {
	name         string
	controlPlane bool
	// outcome is zero until the cycle has begun.
	outcome report.Outcome
}

// replacing is the part of the Kubernetes stage that the cycles do.
type replacing struct {
	work []poolWork
	// behind names the nodes of those pools that are not on the version.
	behind []string
}

func replacingOf(pools cycle.Pools, rollout kubeadm.Rollout, hop string, now time.Time) (r replacing) {
	if len(pools) == 0 {
		return r
	}
	nodes := map[string]kubeadm.Node{}
	for _, n := range rollout.Nodes {
		nodes[n.Name] = n
	}
	for _, pool := range pools {
		w := poolWork{name: pool.Name}
		for _, name := range pool.Nodes {
			n, counts := nodes[name]
			if w.controlPlane = w.controlPlane || n.ControlPlane; counts && rollout.Work(n) != kubeadm.NoWork {
				r.behind = append(r.behind, name)
			}
		}
		// A change of the pool has a cycle that has failed begin again.
		switch c := pool.Status.Cycle; {
		case c == nil || c.Update != hop || c.State == v1.CycleCancelled || c.State == v1.CycleFailed && c.PoolGeneration != pool.Generation:
		case c.State == v1.CycleCompleted:
			continue
		case c.State == v1.CycleStopping && c.Reason != v1.ReasonCancelled:
			w.outcome = report.Stalled(c.Reason, cycle.Outcome(pool.ShturvalNodePool, now).Message)
		default:
			w.outcome = cycle.Outcome(pool.ShturvalNodePool, now)
		}
		r.work = append(r.work, w)
	}
	return r
}

func (w poolWork) failed() bool { return w.outcome.IsStalled() }

func (w poolWork) hasControlPlane() bool { return w.controlPlane }

// holdsNodes is true while no node may be begun in place.
func (r replacing) holdsNodes() bool {
	return slices.ContainsFunc(r.work, poolWork.hasControlPlane) || slices.ContainsFunc(r.work, poolWork.failed)
}

// onWorkers is true while only workers are left, and no cycle has failed.
func (r replacing) onWorkers(inPlace nodeStep) bool { return !inPlace.controlPlanes && !r.holdsNodes() }

// next names the pools that may work now: the control planes before any worker, and after a failure only those that have failed.
func (r replacing) next(inPlace nodeStep) (names []string, p progress) {
	turn, p := slices.Clone(r.work), inPlace.progress
	switch {
	case slices.ContainsFunc(turn, poolWork.failed):
		turn = slices.DeleteFunc(turn, func(w poolWork) bool { return !w.failed() })
	case p.state == v1.StageFailed:
		return nil, p
	case slices.ContainsFunc(turn, poolWork.hasControlPlane):
		turn, p = slices.DeleteFunc(turn, func(w poolWork) bool { return !w.controlPlane }), progress{}
	case inPlace.controlPlanes:
		return nil, p
	}
	var messages []string
	if p.state == v1.StageRunning {
		messages = append(messages, p.message)
	}
	for _, w := range turn {
		names, messages = append(names, w.name), append(messages, w.message())
	}
	switch {
	case len(turn) > 0 && turn[0].failed():
		return names, failed(turn[0].outcome.Reason, turn[0].message())
	case len(messages) > 0:
		return names, running(strings.Join(messages, ". "))
	case len(r.behind) > 0:
		return nil, running(fmt.Sprintf("Waiting, because node %s has joined its pool on an older version; remove it", r.behind[0]))
	}
	return nil, p
}

func (w poolWork) message() string {
	if w.outcome.Message == "" {
		return "Pool " + w.name + " is next"
	}
	return "Pool " + w.name + ": " + w.outcome.Message
}
