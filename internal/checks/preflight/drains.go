package preflight

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// Pool tells how many of a pool's nodes go at a time. Pools go side by side.
type Pool struct {
	Name           string `json:"name"`
	Nodes          int    `json:"nodes"`
	MaxUnavailable int    `json:"maxUnavailable"`
	// Strategy and MaxSurge are set for a pool whose machines are replaced.
	Strategy v1.PoolStrategy `json:"strategy,omitempty"`
	MaxSurge int             `json:"maxSurge,omitempty"`
}

// Pace says that in words.
func (p Pool) Pace() string {
	if p.Strategy == v1.StrategyRollingUpdate {
		return fmt.Sprintf("its %d nodes are replaced, with at most %d more and %d unavailable", p.Nodes, p.MaxSurge, p.MaxUnavailable)
	}
	return fmt.Sprintf("%d of its %d nodes at a time", p.MaxUnavailable, p.Nodes)
}

func describePool(pool *budget.Pool) Pool {
	p, spec := Pool{Name: pool.Name, Nodes: len(pool.Nodes), MaxUnavailable: pool.Max}, pool.Object.Spec
	if spec.Strategy == v1.StrategyRollingUpdate {
		p.Strategy = spec.Strategy
		p.MaxSurge, p.MaxUnavailable = cycle.Limits(spec.MaxSurge, spec.MaxUnavailable, p.Nodes)
	}
	return p
}

// checkDrains looks at the pools, at maintenance that is under way, and at the pods.
func (s *snapshot) checkDrains(ctx context.Context) (found report.Findings) {
	changed, view := s.changed(), s.view
	if view == nil {
		return nil
	}
	b, options := view.Budget(nil), map[string]drain.Options{}
	for _, pool := range b.Pools {
		s.pools = append(s.pools, describePool(pool))
		if shared, others := b.Overlap(pool); len(shared) > 0 {
			found.Note(v1.CheckDrains, v1.ReasonPoolsOverlap, "ShturvalNodePool "+pool.Name, fmt.Sprintf("it shares %s with pool %s", report.Names(shared), report.Names(others)))
		}
	}
	for _, n := range changed {
		if n.Ready {
			options[n.Name] = drain.OptionsOf(s.Update.Spec.Drain, b.Drain(n.Name))
		}
	}
	found = append(found, checkMaintenance(view.Operations, b, changed)...)
	return append(found, excuseAwaited(drain.New(s.Clientset, s.Client).DryRun(ctx, options), view)...)
}

// excuseAwaited does not block on a workload that an update is waiting for already, as this release may be its fix. The drains still spare its members.
func excuseAwaited(found report.Findings, view *budget.View) report.Findings {
	var awaited []v1.NotedWorkload
	for _, op := range view.Operations {
		if op.Spec.Reason == v1.OperationUpdate && op.Status.Step == v1.StepAwaitingWorkloads {
			awaited = append(awaited, op.Status.Workloads.List()...)
		}
	}
	for _, n := range view.Nodes {
		awaited = append(awaited, operation.Owed(n)...)
	}
	for i, f := range found {
		if f.Reason == v1.ReasonWouldNotReturn && slices.ContainsFunc(awaited, func(w v1.NotedWorkload) bool { return workload.RefOf(w).String() == f.Object }) {
			found[i].Harmless = true
		}
	}
	return found
}

// checkMaintenance counts maintenance as a problem only where it leaves the update no room.
func checkMaintenance(operations []v1.ShturvalNodeOperation, b *budget.Budget, changed []kubeadm.Node) (found report.Findings) {
	for _, op := range operations {
		if op.Spec.Reason != v1.OperationMaintenance || op.Status.Step == v1.StepCompleted {
			continue
		}
		object, remedy := "Node "+op.Name, "end that with: stm node uncordon "+op.Name
		switch outcome := report.Of(op.Status.Conditions); {
		case op.Status.Step == v1.StepAwaitingWorkloads && outcome.IsStalled():
			found.Add(v1.CheckNodesReady, outcome.Reason, object, outcome.Message, "fix that workload")
		case op.Status.Step == v1.StepAwaitingWorkloads:
			found.Note(v1.CheckNodesReady, v1.ReasonNodeInMaintenance, object, "its maintenance is over, but "+budget.Awaiting(&op))
		case b.Exhausted(op.Name, changed):
			found.Add(v1.CheckNodesReady, v1.ReasonNodeInMaintenance, object, "it is in maintenance, which leaves no room in its node budget", remedy)
		default:
			found.Note(v1.CheckNodesReady, v1.ReasonNodeInMaintenance, object, "it is in maintenance, and is updated only after that; "+remedy)
		}
	}
	return found
}
