package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// updateKubernetes prepares the nodes that are updated in place, and then asks for their ShturvalNodeOperations, and for the cycles of the other pools.
func (r *reconciler) updateKubernetes(ctx context.Context, h hop) (progress, error) {
	if h.release.Kubernetes == nil {
		return progress{state: v1.StageSkipped, message: "The release leaves Kubernetes as it is"}, nil
	}
	h.snapshot.readAhead()
	// The operations are read before the nodes, so a node whose operation is over is not taken for pending.
	view, err := h.snapshot.view()
	if err != nil {
		return progress{}, err
	}
	config, err := h.snapshot.config()
	if err != nil {
		return progress{}, err
	}
	template, err := r.self.NodePods(&kubeadm.Cluster{Config: config, Nodes: view.Nodes}, h.update, h.source.Spec, h.release.Kubernetes)
	if err != nil {
		return progress{}, err
	}
	noteLeftOut(h.record, h.update, view.Nodes, view.Operations)
	room := view.Budget(h.record.LeftOut)
	replaced := cycle.Rolling(room).Nodes()
	template.Rollout.MarkReplaced(replaced)
	noteSnapshots(h.record, view.Operations)
	h.record.Nodes, h.record.Kubernetes = count(template.Rollout), h.release.Kubernetes.Version
	h.record.CoreDNS = cycle.CoreDNSOf(h.release.Kubernetes)
	template.Rollout.Cluster = template.Rollout.Without(h.record.LeftOut)
	p, err := r.rollOut(ctx, h, template, view, room)
	if err == nil && (p.state == v1.StageCompleted || p.state == v1.StageSkipped) {
		h.record.NodeRelease = nodeRelease(h.Hop, h.release.Kubernetes)
		if h.release.Kubernetes.Host != nil && len(replaced) > 0 {
			p.message += ". The host changes leave out the nodes whose machines are replaced, and belong in their machine image: " + report.Names(replaced)
		}
	}
	if len(h.record.LeftOut) > 0 && p.state != v1.StageFailed {
		p.message += ". Out of service, and left out by a waiver: " + report.Names(h.record.LeftOut)
	}
	return p, err
}

func count(rollout kubeadm.Rollout) *v1.NodeCounts {
	return &v1.NodeCounts{Total: len(rollout.Nodes), Updated: len(rollout.Nodes) - rollout.Left()}
}

func (r *reconciler) rollOut(ctx context.Context, h hop, template nodepod.Template, view *budget.View, room *budget.Budget) (progress, error) {
	rollout := template.Rollout
	if !h.record.Prepared && rollout.Left() == 0 {
		return progress{state: v1.StageSkipped, message: fmt.Sprintf("Every node is on Kubernetes %s or later", rollout.Target)}, r.deletePreparePods(ctx)
	}
	pools := cycle.Rolling(room)
	if err := cycle.Unclaimed(kubeadm.Rollout{Cluster: rollout.ControlPlanes(), Target: rollout.Target, Host: rollout.Host}.Pending(), pools); err != nil {
		return progress{}, err
	}
	inPlace := kubeadm.Rollout{Cluster: rollout.Without(pools.Nodes()), Target: rollout.Target, Host: rollout.Host}
	repairs, err := h.snapshot.repairs()
	if err != nil {
		return progress{}, err
	}
	operations := slices.Concat(view.Operations, slices.DeleteFunc(repairs.Claims(), func(op v1.ShturvalNodeOperation) bool { return view.Operation(op.Name) != nil }))
	if nodes := unprepared(h.record, inPlace, operations); len(nodes) > 0 || !h.record.Prepared {
		return r.prepareNodes(ctx, h, template, nodes)
	}
	// Before the first drain, or its pods could land on the node that goes next.
	toGo := yetToDrain(rollout)
	if err := errors.Join(r.deletePreparePods(ctx), r.drainer.TaintOutdated(ctx, toGo)); err != nil {
		return progress{}, err
	}
	if former := overtaken(inPlace, operations, h.record.Stage().StartTime); len(former) > 0 {
		return running("Taking over from the wait of " + report.Names(nodesOf(former))), inParallel(former, func(op v1.ShturvalNodeOperation) error { return operation.HandOver(ctx, r.client, &op) })
	}
	replacing := lookAtPools(pools, rollout, h.Version, r.clock.Now())
	next := nextNodeStep(inPlace, operations, room, replacing.holdsNodes())
	if err := r.takeNodeStep(ctx, next, toGo); err != nil {
		return progress{}, err
	}
	var p progress
	h.record.Replace, p = replacing.next(next)
	r.rollingOut, r.onWorkers = p.state == v1.StageRunning, replacing.onWorkers(next)
	return p, nil
}

// takeNodeStep lets no new operation wait for the tidying after those that are over.
func (r *reconciler) takeNodeStep(ctx context.Context, next nodeStep, toGo map[string]bool) error {
	return inParallel([]func() error{
		func() error { return r.startOperations(ctx, next.start) },
		func() error { return r.removeOperations(ctx, next.remove) },
		func() error { return r.drainer.UntaintExcept(ctx, toGo) },
	}, func(do func() error) error { return do() })
}

func (r *reconciler) startOperations(ctx context.Context, nodes []kubeadm.Node) error {
	return inParallel(nodes, func(n kubeadm.Node) error {
		return operation.Start(ctx, r.client, operation.New(n, v1.OperationUpdate))
	})
}

// removeOperations may have seen them in a cache, and spares one that has been admitted since.
func (r *reconciler) removeOperations(ctx context.Context, operations []v1.ShturvalNodeOperation) error {
	return inParallel(operations, func(op v1.ShturvalNodeOperation) error { return operation.End(ctx, r.client, &op) })
}

// inParallel goes on past an item that fails, and returns the first error.
func inParallel[T any](items []T, do func(T) error) error {
	const inFlight = 16
	return cmp.Or(parallel.Map(inFlight, items, do)...)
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
