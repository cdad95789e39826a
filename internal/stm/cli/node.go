package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

func newNodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Take a node out of service for maintenance, return it, update it, or have it replaced"}
	connected := addClusterFlags(cmd)
	cmd.AddCommand(newNodeDrainCommand(connected), newNodeUncordonCommand(connected), newNodeUpdateCommand(connected), newNodeRepairCommand(connected))
	return cmd
}

func (c cluster) node(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, node); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no node %q; see: kubectl get nodes", name)
	} else if err != nil {
		return nil, fmt.Errorf("read node %s: %w", name, err)
	}
	return node, nil
}

// maintenance returns the node's maintenance, or nil. Any other operation is an error.
func (c cluster) maintenance(ctx context.Context, node string) (*v1.ShturvalNodeOperation, error) {
	op := &v1.ShturvalNodeOperation{}
	switch err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: node}, op); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the operation of node %s: %w", node, err)
	case op.Spec.Reason == v1.OperationUpdate:
		return nil, fmt.Errorf("node %s is taken for the reason update; wait for that, or call it off with: stm update pause", node)
	case op.Spec.Reason != v1.OperationMaintenance:
		return nil, fmt.Errorf("%s, and will leave the cluster; see: stm pool list", budget.Busy(node, op.Spec.Reason))
	}
	return op, nil
}

// endMaintenance returns once the updater has undone what it did.
func (c cluster) endMaintenance(ctx context.Context, op *v1.ShturvalNodeOperation) error {
	if err := c.Delete(ctx, op, client.Preconditions(*metav1.NewUIDPreconditions(string(op.UID)))); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("end the maintenance of node %s: %w", op.Name, err)
	}
	return admin.Await(ctx, func(ctx context.Context) (bool, error) { return reread(ctx, c, op), nil })
}
