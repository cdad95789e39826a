package update

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/budget"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/record"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// updateKubernetes prepares all nodes, and then asks for their ShturvalNodeOperations.
func (r *reconciler) updateKubernetes(ctx context.Context, h hop) (progress, error) {
	if h.release.Kubernetes == nil {
		return progress{state: v1.StageSkipped, message: "The release leaves Kubernetes as it is"}, nil
	}
	// The operations are read before the nodes, so a node whose operation is over is not taken for pending.
	view, err := budget.Read(ctx, r.client)
	if err != nil {
		return progress{}, err
	}
	template, err := r.NodePods(ctx, h.update, h.source.Spec, h.release.Kubernetes)
	if err != nil {
		return progress{}, err
	}
	noteSnapshots(h.record, view.Operations)
	h.record.Nodes, h.record.Kubernetes = count(template.Rollout), h.release.Kubernetes.Version
	noteLeftOut(h.record, h.update, template.Rollout.Nodes, view.Operations)
	template.Rollout.Cluster = template.Rollout.Without(h.record.LeftOut)
	p, err := r.rollOut(ctx, h, template, view)
	if len(h.record.LeftOut) > 0 && p.state != v1.StageFailed {
		p.message += ". Out of service, and left out by a waiver: " + report.Names(h.record.LeftOut)
	}
	return p, err
}

func count(rollout kubeadm.Rollout) *v1.NodeCounts {
	return &v1.NodeCounts{Total: len(rollout.Nodes), Updated: len(rollout.Nodes) - len(rollout.Pending())}
}

func (r *reconciler) rollOut(ctx context.Context, h hop, template nodepod.Template, view *budget.View) (progress, error) {
	rollout, pending := template.Rollout, template.Rollout.Pending()
	if !h.record.Prepared && len(pending) > 0 {
		return r.prepareNodes(ctx, h, template, pending)
	}
	if err := r.deletePreparePods(ctx); err != nil {
		return progress{}, err
	}
	if !h.record.Prepared {
		return progress{state: v1.StageSkipped, message: fmt.Sprintf("Every node is on Kubernetes %s or later", rollout.Target)}, nil
	}
	// Before the first drain, or its pods could land on the node that goes next.
	if err := r.Drainer.Steer(ctx, outdated(rollout)); err != nil {
		return progress{}, err
	}
	next := nextNodeStep(rollout, view.Operations, view.Budget(h.record.LeftOut))
	for _, op := range next.remove {
		if err := r.client.Delete(ctx, &op, client.Preconditions{UID: &op.UID}); client.IgnoreNotFound(err) != nil {
			return progress{}, fmt.Errorf("delete the operation of node %s: %w", op.Name, err)
		}
	}
	for _, n := range next.start {
		if err := r.startOperation(ctx, n); err != nil {
			return progress{}, err
		}
	}
	return next.progress, nil
}

// outdated names the nodes that are still to be drained, once the control planes are done.
func outdated(rollout kubeadm.Rollout) map[string]bool {
	names := map[string]bool{}
	if controlPlanes, kubelets := rollout.Order(); len(controlPlanes) == 0 {
		for _, name := range kubelets {
			names[name] = true
		}
	}
	return names
}

func (r *reconciler) startOperation(ctx context.Context, n kubeadm.Node) error {
	op := &v1.ShturvalNodeOperation{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: n.Name},
		Spec:       v1.ShturvalNodeOperationSpec{NodeName: n.Name, NodeUID: n.UID, Reason: v1.OperationUpdate},
	}
	if err := r.client.Create(ctx, op); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the operation of node %s: %w", n.Name, err)
	}
	return nil
}

// noteSnapshots copies the operations' snapshots to the record, which outlives them.
func noteSnapshots(rec *record.Record, operations []v1.ShturvalNodeOperation) {
	for _, op := range operations {
		if op.Status.EtcdSnapshot != nil {
			rec.AddSnapshot(*op.Status.EtcdSnapshot)
		}
	}
}
