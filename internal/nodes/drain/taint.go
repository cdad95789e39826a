package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// Soft taints only tell the scheduler what to prefer, so no pod stays pending for them.
const (
	// outdatedTaint sends replacements to the nodes that are updated, so that each pod moves once.
	outdatedTaint = "update.shturval.dev/outdated"
	// drainingTaint does so for the pods that tolerate a cordon, such as the updater's.
	drainingTaint = "update.shturval.dev/draining"
)

const nodesInFlight = 16

// Outdated reports whether a node's taints mark it as outdated.
func Outdated(taints []corev1.Taint) bool { return hasTaint(taints, outdatedTaint) }

// TaintOutdated marks the given nodes as outdated.
func (d Drainer) TaintOutdated(ctx context.Context, outdated map[string]bool) error {
	return d.taint(ctx, true, func(name string) bool { return outdated[name] })
}

// UntaintExcept takes the mark off all nodes but the given ones.
func (d Drainer) UntaintExcept(ctx context.Context, outdated map[string]bool) error {
	return d.taint(ctx, false, func(name string) bool { return !outdated[name] })
}

func (d Drainer) taint(ctx context.Context, mark bool, chosen func(name string) bool) error {
	wrong := func(node *corev1.Node) bool { return Outdated(node.Spec.Taints) != mark && chosen(node.Name) }
	return d.eachNode(ctx, wrong, func(name string) error {
		if err := d.patchNode(ctx, name, func(n *corev1.Node) bool { return setTaint(n, outdatedTaint, mark) }); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("change the taints of node %s: %w", name, err)
		}
		return nil
	})
}

// eachNode goes on past a node that fails, and returns the first error.
func (d Drainer) eachNode(ctx context.Context, match func(*corev1.Node) bool, work func(name string) error) error {
	nodes, err := kubeadm.NodeObjects(ctx, d.cache)
	if err != nil {
		return err
	}
	var names []string
	for _, node := range nodes {
		if match(node) {
			names = append(names, node.Name)
		}
	}
	return cmp.Or(parallel.Map(nodesInFlight, names, work)...)
}

func hasTaint(taints []corev1.Taint, key string) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == key })
}

// setTaint reports whether it has changed the node.
func setTaint(node *corev1.Node, key string, want bool) bool {
	switch {
	case hasTaint(node.Spec.Taints, key) == want:
		return false
	case want:
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
	default:
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	return true
}
