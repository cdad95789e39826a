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

// Cordoned tells whose a node's cordon is.
type Cordoned int

const (
	// ByAdministrator is a cordon that was there before ours, and stays after it.
	ByAdministrator Cordoned = iota
	// Earlier is our cordon from an earlier call.
	Earlier
	// Now is our cordon of a node that took pods until this call.
	Now
)

// Cordon makes a node unschedulable.
func (d Drainer) Cordon(ctx context.Context, name string) (Cordoned, error) {
	var result Cordoned
	err := d.patchNode(ctx, name, func(node *corev1.Node) bool {
		switch {
		case !node.Spec.Unschedulable:
			result, node.Spec.Unschedulable = Now, true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, "true")
		case metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation):
			result = Earlier
		default:
			result = ByAdministrator
		}
		return setTaint(node, drainingTaint, true) || result == Now
	})
	if err != nil {
		return result, fmt.Errorf("cordon node %s: %w", name, err)
	}
	return result, nil
}

// Uncordon undoes our own cordon, if there is one.
func (d Drainer) Uncordon(ctx context.Context, name string) error {
	err := d.patchNode(ctx, name, func(node *corev1.Node) bool {
		if tainted := setTaint(node, drainingTaint, false); !metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation) {
			return tainted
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
		node, err := d.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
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
		_, err = d.client.CoreV1().Nodes().Patch(ctx, name, patch.Type(), data, metav1.PatchOptions{})
		return err
	})
}
