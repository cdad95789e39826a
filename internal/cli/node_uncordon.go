package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func newNodeUncordonCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uncordon NODE",
		Short: "Return a node to service",
		Long: `Return a node to service, and free its place in the disruption budget.

A drain that is still running is called off, and its isolated pods are put back. A cordon that was set with kubectl is removed too.`,
		Example: "  stm node uncordon worker-1",
		Args:    cobra.ExactArgs(1),
	}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		if err := c.uncordon(cmd.Context(), args[0]); err != nil {
			return err
		}
		result := struct {
			Node string `json:"node"`
		}{args[0]}
		return format.print(cmd, result, func(w io.Writer) { fmt.Fprintf(w, "Node %s is in service.\n", args[0]) })
	})
	return cmd
}

func (c cluster) uncordon(ctx context.Context, name string) error {
	node, err := c.node(ctx, name)
	if err != nil {
		return err
	}
	op, err := c.maintenance(ctx, name)
	if op != nil {
		err = c.endMaintenance(ctx, op)
	}
	if err == nil {
		node, err = c.node(ctx, name)
	}
	if err != nil || !node.Spec.Unschedulable {
		return err
	}
	return c.Patch(ctx, node, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"unschedulable":null}}`)))
}
