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
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
			// A nil value removes its key.
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = op.Spec.NodeUID, map[string]*string{host.RetriedAnnotation: nil}
	if d.host != nil {
		patch.Metadata.Annotations[v1.HostAnnotation] = new(d.host.String())
	}
	data, err := json.Marshal(patch)
	if err == nil {
		err = r.client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: op.Name}}, client.RawPatch(types.MergePatchType, data))
	}
	if err != nil {
		return fmt.Errorf("annotate node %s: %w", op.Name, err)
	}
	return nil
}
