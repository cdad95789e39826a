package update

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

func (o *observer) readRepairs(ctx context.Context, _ *snapshot, h *hop) (err error) {
	h.repairs, err = repair.Load(ctx, o.live)
	return err
}

func (s snapshot) cluster() *kubeadm.Cluster {
	return &kubeadm.Cluster{Config: s.config, Nodes: s.view.Nodes}
}

// updateKubernetes prepares the nodes that are updated in place, and then asks for their ShturvalNodeOperations, and for the cycles of the other pools.
// The view's operations are read before its nodes, so a node whose operation is over is not taken for pending.
func (p *planner) updateKubernetes() (progress, error) {
	rec, k := p.record, p.hop.release.Kubernetes
	if k == nil {
		return skipped("The release leaves Kubernetes as it is"), nil
	} else if p.notKubeadm != nil {
		return progress{}, p.notKubeadm
	}
	template, err := p.self.NodePods(p.cluster(), p.update, p.channelObject.Spec, k)
	if err != nil {
		return progress{}, err
	}
	noteLeftOut(rec, p.update, p.view.Nodes, p.view.Operations)
	room, counts := p.view.Budget(rec.LeftOut), rec.Nodes
	replaced := cycle.Rolling(room).Nodes()
	template.Rollout.MarkReplaced(replaced)
	noteSnapshots(rec, p.view.Operations)
	rec.Nodes, rec.Kubernetes, rec.CoreDNS = count(template.Rollout), k.Version, cycle.CoreDNSOf(k)
	template.Rollout.Cluster = template.Rollout.Without(rec.LeftOut)
	next, err := p.rollOut(template, room)
	if next.over() {
		rec.NodeRelease = nodeRelease(p.hop.Hop, k)
		if k.Host != nil && len(replaced) > 0 {
			next.message += ". The host changes leave out the nodes whose machines are replaced, and belong in their machine image: " + report.Names(replaced)
		}
	}
	if len(rec.LeftOut) > 0 && next.state != v1.StageFailed {
		next.message += ". Out of service, and left out by a waiver: " + report.Names(rec.LeftOut)
	}
	// Each change costs a write of the record and one of the status, for which the next free place in the budget would wait.
	if stage := rec.Stage(); p.d.onWorkers && p.justReported && stage.State == v1.StageRunning {
		rec.Nodes, next.message = counts, stage.Message
	}
	return next, err
}

func (p *planner) rollOut(template nodepod.Template, room *budget.Budget) (progress, error) {
	rec, rollout, pools := p.record, template.Rollout, cycle.Rolling(room)
	if !rec.Prepared && rollout.Left() == 0 {
		return skipped(fmt.Sprintf("Every node is on Kubernetes %s or later", rollout.Target)), nil
	}
	if err := cycle.Unclaimed(kubeadm.Rollout{Cluster: rollout.ControlPlanes(), Target: rollout.Target, Host: rollout.Host}.Pending(), pools); err != nil {
		return progress{}, err
	}
	inPlace := kubeadm.Rollout{Cluster: rollout.Without(pools.Nodes()), Target: rollout.Target, Host: rollout.Host}
	operations := slices.Concat(p.view.Operations, slices.DeleteFunc(p.hop.repairs.Claims(), func(op v1.ShturvalNodeOperation) bool { return p.view.Operation(op.Name) != nil }))
	if nodes := unprepared(rec, inPlace, operations); len(nodes) > 0 || !rec.Prepared {
		return p.prepareNodes(template, nodes)
	}
	p.d.deletePods, p.d.outdated = p.preparePods, yetToDrain(rollout)
	if p.d.handOver = overtaken(inPlace, operations, rec.Stage().StartTime); len(p.d.handOver) > 0 {
		return running("Taking over from the wait of " + report.Names(nodesOf(p.d.handOver))), nil
	}
	replacing := replacingOf(pools, rollout, p.hop.Version, p.now)
	step := nextNodeStep(inPlace, operations, room, replacing.holdsNodes())
	for _, n := range step.start {
		p.d.start = append(p.d.start, *operation.New(n, v1.OperationUpdate))
	}
	turn, next := replacing.next(step)
	// The record comes before the taints, and a cycle must not drain onto a node that goes next.
	if slices.ContainsFunc(rollout.Nodes, func(n kubeadm.Node) bool { return p.d.outdated[n.Name] && !drain.Outdated(n.Taints) }) {
		turn = slices.DeleteFunc(turn, func(pool string) bool { return !slices.Contains(rec.Replace, pool) })
	}
	p.d.onWorkers = next.state == v1.StageRunning && replacing.onWorkers(step) && slices.Equal(turn, rec.Replace)
	rec.Replace, p.d.end = turn, step.remove
	return next, nil
}

func count(rollout kubeadm.Rollout) *v1.NodeCounts {
	return &v1.NodeCounts{Total: len(rollout.Nodes), Updated: len(rollout.Nodes) - rollout.Left()}
}

// yetToDrain names the nodes that are still to be drained, once the control planes are done.
func yetToDrain(rollout kubeadm.Rollout) map[string]bool {
	names := map[string]bool{}
	if controlPlanes, kubelets := rollout.Order(); len(controlPlanes) == 0 {
		for _, name := range kubelets {
			names[name] = true
		}
	}
	return names
}

// noteSnapshots copies the operations' snapshots to the record, which outlives them.
func noteSnapshots(rec *record.Record, operations []v1.ShturvalNodeOperation) {
	for _, op := range operations {
		if op.Status.EtcdSnapshot != nil {
			rec.AddSnapshot(*op.Status.EtcdSnapshot)
		}
	}
}

// noteLeftOut keeps the list of the workers that a waiver of NodesReady leaves on their version. They are those that
// are down or drained for maintenance when the stage first sees the waiver, so one that fails later still stops the rollout. One that comes back takes part again.
func noteLeftOut(rec *record.Record, u *v1.ShturvalUpdate, nodes []kubeadm.Node, operations []v1.ShturvalNodeOperation) {
	before, chosen := sets.New(rec.LeftOut...), rec.LeftOutChosen
	if rec.LeftOut, rec.LeftOutChosen = nil, u.Spec.Waives(v1.CheckNodesReady, rec.Target()); !rec.LeftOutChosen {
		return
	}
	taken := byNode(operations)
	for _, n := range nodes {
		op := cmp.Or(taken[n.Name], &v1.ShturvalNodeOperation{})
		out := !n.Ready && !op.Status.Step.ChangesHost() || op.Status.Step == v1.StepDrained
		if out && !n.ControlPlane && (!chosen || before.Has(n.Name)) {
			rec.LeftOut = append(rec.LeftOut, n.Name)
		}
	}
}
