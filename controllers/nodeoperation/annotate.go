package nodeoperation

import (
	"context"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// annotate puts on the node what its task has done to the host, and takes away the sign of a retry that has been seen.
func (r *reconciler) annotate(ctx context.Context, op *v1.ShturvalNodeOperation, d decision) error {
	if d.host == nil && !d.sawRetry {
		return nil
	}
	annotations := map[string]*string{hosttask.RetriedAnnotation: nil}
	if d.host != nil {
		annotations[v1.HostAnnotation] = new(d.host.String())
	}
	return operation.Annotate(ctx, r.client, op, annotations)
}

// mark keeps the node's sign of a failed task in step with a decision.
func (r *reconciler) mark(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot, d decision) error {
	switch d.unfinished {
	case s.node.Unfinished:
		return nil
	case "":
		return operation.Annotate(ctx, r.client, op, map[string]*string{v1.UnfinishedAnnotation: nil, v1.OwedAnnotation: nil})
	}
	return operation.Annotate(ctx, r.client, op, map[string]*string{v1.UnfinishedAnnotation: &d.unfinished})
}
