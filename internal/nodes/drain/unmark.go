package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CordonedByUs reports whether a node has our cordon, or the trace of one.
func CordonedByUs(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation)
}

// Tainted reports whether a node has one of our taints.
func Tainted(node *corev1.Node) bool {
	return Outdated(node.Spec.Taints) || hasTaint(node.Spec.Taints, drainingTaint)
}

// Unmark takes our cordons and taints off all nodes. One that is in unfit stays unschedulable, without a sign of us.
func (d Drainer) Unmark(ctx context.Context, unfit map[string]string) error {
	marked := func(node *corev1.Node) bool { return CordonedByUs(node) || Tainted(node) }
	return d.eachNode(ctx, marked, func(name string) error { return d.unmark(ctx, name, unfit[name] != "") })
}

func (d Drainer) unmark(ctx context.Context, name string, stays bool) error {
	err := d.patchNode(ctx, name, func(node *corev1.Node) bool {
		if CordonedByUs(node) && !stays {
			node.Spec.Unschedulable = false
		}
		delete(node.Annotations, cordonAnnotation)
		setTaint(node, outdatedTaint, false)
		setTaint(node, drainingTaint, false)
		return true
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("uncordon node %s: %w", name, err)
	}
	return nil
}
