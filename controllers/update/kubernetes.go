package update

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/record"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// updateKubernetes prepares all nodes, and then asks for one ShturvalNodeOperation after another.
func (r *reconciler) updateKubernetes(ctx context.Context, h hop) (progress, error) {
	if h.release.Kubernetes == nil {
		return progress{state: v1.StageSkipped, message: "The release leaves Kubernetes as it is"}, nil
	}
	template, err := r.NodePods(ctx, h.update, h.source.Spec, h.release.Kubernetes)
	if err != nil {
		return progress{}, err
	}
	operations, err := r.operations(ctx, h.record)
	if err != nil {
		return progress{}, err
	}
	h.record.Nodes, h.record.Kubernetes = count(template.Rollout), h.release.Kubernetes.Version
	noteLeftOut(h.record, h.update, template.Rollout.Nodes, operations)
	template.Rollout.Cluster = template.Rollout.Without(h.record.LeftOut)
	p, err := r.rollOut(ctx, h, template, operations)
	if len(h.record.LeftOut) > 0 && p.state != v1.StageFailed {
		p.message += ". Down, and left out by a waiver: " + report.Names(h.record.LeftOut)
	}
	return p, err
}

func count(rollout kubeadm.Rollout) *v1.NodeCounts {
	return &v1.NodeCounts{Total: len(rollout.Nodes), Updated: len(rollout.Nodes) - len(rollout.Pending())}
}

func (r *reconciler) rollOut(ctx context.Context, h hop, template nodepod.Template, operations []v1.ShturvalNodeOperation) (_ progress, err error) {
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
	next := nextNodeStep(rollout, operations)
	for _, op := range next.remove {
		if err := r.client.Delete(ctx, &op, client.Preconditions{UID: &op.UID}); client.IgnoreNotFound(err) != nil {
			return progress{}, fmt.Errorf("delete the operation of node %s: %w", op.Name, err)
		}
	}
	if next.start != nil {
		err = r.startOperation(ctx, *next.start)
	}
	return next.progress, err
}

// nodeStep is what the Kubernetes stage does now.
type nodeStep struct {
	progress
	remove []v1.ShturvalNodeOperation
	start  *kubeadm.Node
}

// nextNodeStep starts no node while another's operation is unfinished, so the first failure stops the rollout.
func nextNodeStep(rollout kubeadm.Rollout, operations []v1.ShturvalNodeOperation) nodeStep {
	var step nodeStep
	pending := rollout.Pending()
	for _, op := range operations {
		waiting := op.Status.Step == "" || op.Status.Step == v1.StepPending
		outcome := report.Of(op.Status.Conditions)
		switch {
		case op.DeletionTimestamp != nil:
		// One that waits out of turn could wait for ever: a kubelet, say, for a control plane that has joined since.
		case op.Status.Step == v1.StepCompleted, waiting && (len(pending) == 0 || pending[0].Name != op.Name):
			step.remove = append(step.remove, op)
		case outcome.IsStalled():
			step.progress = failed(outcome.Reason, outcome.Message)
		case step.state != v1.StageFailed && outcome.Message != "":
			step.progress = running(outcome.Message)
		}
	}
	switch {
	case step.state != "":
	case len(pending) > 0:
		step.progress = running(fmt.Sprintf("Node %s is next", pending[0].Name))
		if len(operations) == 0 {
			step.start = &pending[0]
		}
	case len(operations) > 0:
		step.progress = running("Finishing node " + operations[0].Name)
	default:
		step.progress = finish(rollout)
	}
	return step
}

// finish also covers a last node whose operation was deleted before the node was Ready.
func finish(rollout kubeadm.Rollout) progress {
	for _, n := range rollout.Nodes {
		if trouble := n.Trouble(); trouble != "" {
			return running(fmt.Sprintf("Waiting, because %s; mend or remove it", trouble))
		}
	}
	return progress{state: v1.StageCompleted, message: fmt.Sprintf("Every node is on Kubernetes %s", rollout.Target)}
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

// operations lists the update's operations, and notes their snapshots in the record, which outlives them.
func (r *reconciler) operations(ctx context.Context, rec *record.Record) ([]v1.ShturvalNodeOperation, error) {
	var list v1.ShturvalNodeOperationList
	if err := r.client.List(ctx, &list, client.InNamespace(v1.Namespace)); err != nil {
		return nil, fmt.Errorf("list node operations: %w", err)
	}
	for _, op := range list.Items {
		if op.Status.EtcdSnapshot != nil {
			rec.AddSnapshot(*op.Status.EtcdSnapshot)
		}
	}
	return slices.DeleteFunc(list.Items, func(op v1.ShturvalNodeOperation) bool { return op.Spec.Reason != v1.OperationUpdate }), nil
}
