package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

func newNodeDrainCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Drain a node without costing applications any capacity",
		Long: `Drain a node as an update does: within the node budget, and with each replacement started first.

The updater does the work, so Ctrl-C ends only the waiting, and the same command follows it again.
The node keeps its place in the budget until stm node uncordon, and then until its workloads are back.
Exits with 1 if the drain is blocked past its timeout.`,
		Example: "  stm node drain worker-1 --dry-run\n  stm node drain worker-1",
		Args:    cobra.ExactArgs(1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "show what would become of each pod, and change nothing")
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		node, err := c.node(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *dryRun {
			return c.previewDrain(cmd, format, node)
		}
		op, err := c.beginMaintenance(cmd.Context(), node)
		if err == nil {
			err = c.followDrain(cmd, op)
		}
		if err != nil {
			return err
		}
		outcome := report.Of(op.Status.Conditions)
		if err := format.print(cmd, op.Status, func(w io.Writer) { writeDrained(w, op) }); err != nil || op.Status.Step == v1.StepDrained {
			return err
		}
		return fmt.Errorf("%s. To call it off: stm node uncordon %s", safetext.OneLine(outcome.Message), op.Name)
	})
	return cmd
}

// returned is true for maintenance whose node is back in service.
func returned(op *v1.ShturvalNodeOperation) bool {
	return op.Status.Step == v1.StepCompleted || op.Status.Step == v1.StepAwaitingWorkloads
}

func newMaintenance(node *corev1.Node) *v1.ShturvalNodeOperation {
	return operation.New(kubeadm.Describe(node), v1.OperationMaintenance)
}

func (c cluster) beginMaintenance(ctx context.Context, node *corev1.Node) (*v1.ShturvalNodeOperation, error) {
	if _, err := c.ReadUpdate(ctx); err != nil {
		return nil, err
	}
	op, err := c.maintenance(ctx, node.Name)
	// One that is over, as after a kubectl uncordon a moment ago, says nothing about the node as it is now.
	if op != nil && (op.DeletionTimestamp != nil || op.Spec.NodeUID != node.UID || returned(op) || op.Status.Step == v1.StepDrained && !node.Spec.Unschedulable) {
		op, err = nil, c.endMaintenance(ctx, op)
	}
	if op != nil || err != nil {
		return op, err
	}
	op = newMaintenance(node)
	if err := c.Create(ctx, op); err != nil {
		return nil, admin.Refusal("ask for the drain", err)
	}
	return op, nil
}

// followDrain prints each change, and returns when the node is drained or a person has to act.
func (c cluster) followDrain(cmd *cobra.Command, op *v1.ShturvalNodeOperation) error {
	began, progress := time.Now(), termview.DrainLog{Log: termview.Log{Out: cmd.ErrOrStderr()}}
	return wait.PollUntilContextCancel(cmd.Context(), admin.Poll, true, func(ctx context.Context) (bool, error) {
		if gone := reread(ctx, c, op); gone || returned(op) {
			return false, fmt.Errorf("the drain of node %s was called off, or the node has left", op.Name)
		}
		if op.Status.Step == "" && time.Since(began) > admin.AnswerTimeout {
			return false, admin.ErrNoAnswer
		}
		progress.Show(op, time.Since(began))
		return op.Status.Step == v1.StepDrained || report.Of(op.Status.Conditions).IsStalled(), nil
	})
}

func writeDrained(w io.Writer, op *v1.ShturvalNodeOperation) {
	if op.Status.Step == v1.StepDrained {
		fmt.Fprintln(w, safetext.OneLine(report.Of(op.Status.Conditions).Message))
	}
	for _, b := range op.Status.Blockers {
		fmt.Fprintln(w, safetext.OneLine(fmt.Sprintf("Still there: %s/%s %s", b.Namespace, b.Name, b.Cause)))
	}
}
