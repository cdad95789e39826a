package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

func newNodeUncordonCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uncordon NODE",
		Short: "Return a node to service",
		Long: `Return a node to service. Its place in the node budget is free once its workloads are back.

A drain that is still running is called off, and its isolated pods are put back. A cordon that was set with kubectl is removed too.`,
		Example: "  stm node uncordon worker-1",
		Args:    cobra.ExactArgs(1),
	}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		left, err := c.uncordon(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		result := struct {
			Node       string `json:"node"`
			WaitingFor string `json:"waitingFor,omitempty"`
		}{args[0], workload.Explain(left)}
		return format.print(cmd, result, func(w io.Writer) {
			fmt.Fprintf(w, "Node %s is in service.\n", args[0])
			if result.WaitingFor != "" {
				fmt.Fprintln(w, safetext.OneLine("It keeps its place in the node budget while it waits for "+result.WaitingFor))
			}
		})
	})
	return cmd
}

// uncordon returns the workloads that the node still waits for.
func (c cluster) uncordon(ctx context.Context, name string) (*v1.WorkloadNote, error) {
	if _, err := c.node(ctx, name); err != nil {
		return nil, err
	}
	op, err := c.maintenance(ctx, name)
	switch {
	case op == nil:
	case op.Status.Workloads.Empty(), op.DeletionTimestamp != nil:
		err = c.endMaintenance(ctx, op)
	default:
		return c.leaveMaintenance(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	return nil, c.liftCordon(ctx, name)
}

// leaveMaintenance keeps the operation, which ends when it sees the node uncordoned.
// A drain that has yet to cordon the node itself does so once, so the cordon may have to be lifted again.
func (c cluster) leaveMaintenance(ctx context.Context, op *v1.ShturvalNodeOperation) (left *v1.WorkloadNote, err error) {
	err = admin.Await(ctx, func(ctx context.Context) (bool, error) {
		latest := &v1.ShturvalNodeOperation{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(op), latest); err != nil || latest.UID != op.UID {
			return client.IgnoreNotFound(err) == nil, nil
		}
		if left = nil; latest.Status.Step == v1.StepAwaitingWorkloads {
			left = latest.Status.Workloads
		}
		return left != nil, c.liftCordon(ctx, op.Name)
	})
	return left, err
}

func (c cluster) liftCordon(ctx context.Context, name string) error {
	node, err := c.node(ctx, name)
	if err != nil || !node.Spec.Unschedulable {
		return err
	}
	return c.Patch(ctx, node, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"unschedulable":null}}`)))
}
