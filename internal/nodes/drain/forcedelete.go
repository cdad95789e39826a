package drain

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ForceDelete frees what a node still holds: its pods, which no kubelet has confirmed as ended, and its volumes.
// Kubernetes would take six minutes more for that. The machine must be known to be off, or two writers could share a volume.
func (d Drainer) ForceDelete(ctx context.Context, name string, uid types.UID) error {
	// A later node of the same name has pods and volumes of its own.
	err := d.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(uid))})
	if apierrors.IsConflict(err) {
		return nil
	} else if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete node %s: %w", name, err)
	}
	pods, err := d.podsOn(ctx, name)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		options := deletion(&pod, 0)
		options.GracePeriodSeconds = new(int64)
		if err := d.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options); !gone(err) {
			return fmt.Errorf("delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	attachments, err := d.client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list volume attachments: %w", err)
	}
	for _, a := range attachments.Items {
		if a.Spec.NodeName != name || a.DeletionTimestamp != nil {
			continue
		}
		if err := d.client.StorageV1().VolumeAttachments().Delete(ctx, a.Name, metav1.DeleteOptions{}); !gone(err) {
			return fmt.Errorf("detach %s: %w", a.Name, err)
		}
	}
	return nil
}
