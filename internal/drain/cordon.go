package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cordonAnnotation marks a cordon as ours. It is written in one request with the cordon, so no crash parts them.
const cordonAnnotation = "update.shturval.dev/cordoned"

// Cordon makes a node unschedulable, and tells whether the cordon is ours. An administrator's is left as it is.
func (d Drainer) Cordon(ctx context.Context, name string) (ours bool, err error) {
	err = d.patchNode(ctx, name, func(node *corev1.Node) bool {
		ours = !node.Spec.Unschedulable || metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation)
		if node.Spec.Unschedulable {
			return false
		}
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, "true")
		return true
	})
	if err != nil {
		return false, fmt.Errorf("cordon node %s: %w", name, err)
	}
	return ours, nil
}

// Uncordon undoes our own cordon, if there is one.
func (d Drainer) Uncordon(ctx context.Context, name string) error {
	err := d.patchNode(ctx, name, func(node *corev1.Node) bool {
		if !metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation) {
			return false
		}
		node.Spec.Unschedulable = false
		delete(node.Annotations, cordonAnnotation)
		return true
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("uncordon node %s: %w", name, err)
	}
	return nil
}

func (d Drainer) patchNode(ctx context.Context, name string, change func(*corev1.Node) bool) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := d.Client.Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if !change(node) {
			return nil
		}
		data, err := patch.Data(node)
		if err != nil {
			return err
		}
		_, err = d.Client.Nodes().Patch(ctx, name, patch.Type(), data, metav1.PatchOptions{})
		return err
	})
}
