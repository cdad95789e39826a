package nodeoperation

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host"
)

// annotate puts on the node what its task has done to the host, and takes away the sign of a retry that has been seen.
func (r *reconciler) annotate(ctx context.Context, op *v1.ShturvalNodeOperation, d decision) error {
	if d.host == nil && !d.sawRetry {
		return nil
	}
	annotations := map[string]*string{host.RetriedAnnotation: nil}
	if d.host != nil {
		annotations[v1.HostAnnotation] = new(d.host.String())
	}
	return r.patchAnnotations(ctx, op, annotations)
}

// mark keeps the node's sign of a failed task in step with a decision.
func (r *reconciler) mark(ctx context.Context, op *v1.ShturvalNodeOperation, s situation, d decision) error {
	switch d.unfinished {
	case s.node.Unfinished:
		return nil
	case "":
		return r.patchAnnotations(ctx, op, map[string]*string{v1.UnfinishedAnnotation: nil})
	}
	return r.patchAnnotations(ctx, op, map[string]*string{v1.UnfinishedAnnotation: &d.unfinished})
}

// patchAnnotations removes those whose value is nil.
func (r *reconciler) patchAnnotations(ctx context.Context, op *v1.ShturvalNodeOperation, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = op.Spec.NodeUID, annotations
	data, err := json.Marshal(patch)
	if err == nil {
		err = r.client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: op.Name}}, client.RawPatch(types.MergePatchType, data))
	}
	if err != nil {
		return fmt.Errorf("annotate node %s: %w", op.Name, err)
	}
	return nil
}
