package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
		case CordonedByUs(node):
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
		if tainted := setTaint(node, drainingTaint, false); !CordonedByUs(node) {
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

// patchNode tries the cached node first, as the lock refuses a patch from one that is out of date. Only the live node can show that nothing is to be done.
func (d Drainer) patchNode(ctx context.Context, name string, change func(*corev1.Node) bool) error {
	if cached := (&corev1.Node{}); d.cache.Get(ctx, client.ObjectKey{Name: name}, cached) == nil {
		if sent, err := d.send(ctx, cached, change); sent && !apierrors.IsConflict(err) {
			return err
		}
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := d.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			_, err = d.send(ctx, node, change)
		}
		return err
	})
}

func (d Drainer) send(ctx context.Context, node *corev1.Node, change func(*corev1.Node) bool) (sent bool, err error) {
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !change(node) {
		return false, nil
	}
	data, err := patch.Data(node)
	if err != nil {
		return false, err
	}
	_, err = d.client.CoreV1().Nodes().Patch(ctx, node.Name, patch.Type(), data, metav1.PatchOptions{})
	return true, err
}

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
