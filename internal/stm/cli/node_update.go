package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/outdated"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

func newNodeUpdateCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update NODE",
		Short: "Bring a node that is behind up to the installed release",
		Long: `Bring a node that is behind up to the installed release now, without waiting for a window.

The node must pass an update's checks of nodes, or nothing is changed.
It is drained within the node budget, and gets the release's kubelet and host changes. The updater does the work,
so Ctrl-C ends only the waiting, and the same command follows it again.`,
		Example: "  stm node update worker-7\n  stm node update worker-7 --waive KubeletSettings",
		Args:    cobra.ExactArgs(1),
	}
	format, waive := addOutputFlag(cmd), addWaiveFlag(cmd, "lift the health `CHECK` for this node; repeat for several")
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		node, err := c.node(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		op, err := c.beginNodeUpdate(cmd.Context(), node, *waive)
		if op != nil && err == nil {
			err = c.followNodeUpdate(cmd, op)
		}
		if err != nil {
			return err
		}
		result := struct {
			Node    string `json:"node"`
			Changed bool   `json:"changed"`
		}{node.Name, op != nil}
		return format.print(cmd, result, func(w io.Writer) { fmt.Fprintf(w, "Node %s is up to date.\n", node.Name) })
	})
	return cmd
}

// beginNodeUpdate returns nil for a node that needs nothing.
func (c cluster) beginNodeUpdate(ctx context.Context, node *corev1.Node, waive admin.Waivers) (*v1.ShturvalNodeOperation, error) {
	u, err := c.ReadUpdate(ctx)
	if err != nil {
		return nil, err
	}
	if u.Status.Floor != u.Status.CurrentVersion {
		return nil, fmt.Errorf("the update to %s is unfinished, and takes in every node; see: stm update status", u.Status.Floor)
	}
	op := &v1.ShturvalNodeOperation{}
	switch err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: node.Name}, op); {
	case err == nil && op.Spec.Reason != v1.OperationUpdate:
		return nil, errors.New(budget.Busy(node.Name, op.Spec.Reason) + "; wait for that or, after a drain, run: stm node uncordon " + node.Name)
	case err == nil && !op.Status.Step.Admitted() && (len(waive) > 0 || operation.Checks(op).IsStalled()):
		before := op.DeepCopy()
		setWaivers(op, waive)
		delete(op.Annotations, v1.ChecksAnnotation)
		return op, c.Patch(ctx, op, client.MergeFrom(before))
	case !apierrors.IsNotFound(err):
		return op, err
	}
	if behind, err := outdated.Is(ctx, c, node.Name); err != nil || !behind {
		return nil, err
	} else if u.Spec.Paused {
		return nil, errors.New("updates are paused; to allow them: stm update resume")
	}
	op = operation.New(kubeadm.Describe(node), v1.OperationUpdate)
	setWaivers(op, waive)
	if err := c.Create(ctx, op); err != nil {
		return nil, admin.Refusal("ask for the node's update", err)
	}
	return op, nil
}

func setWaivers(op *v1.ShturvalNodeOperation, waive admin.Waivers) {
	if len(waive) > 0 {
		metav1.SetMetaDataAnnotation(&op.ObjectMeta, v1.WaiveAnnotation, waive.String())
	}
}

// followNodeUpdate prints each change. The updater removes an operation that is done, so the node itself tells how it went.
func (c cluster) followNodeUpdate(cmd *cobra.Command, op *v1.ShturvalNodeOperation) error {
	began, progress := time.Now(), termview.DrainLog{Log: termview.Log{Out: cmd.ErrOrStderr()}}
	err := wait.PollUntilContextCancel(cmd.Context(), admin.Poll, true, func(ctx context.Context) (bool, error) {
		if gone := reread(ctx, c, op); gone {
			return true, nil
		}
		if op.Status.Step == "" && time.Since(began) > admin.AnswerTimeout {
			return false, admin.ErrNoAnswer
		}
		// One that stayed would begin by itself once the blocker is gone.
		if verdict := operation.Checks(op); verdict.IsStalled() {
			return false, errors.Join(errors.New(safetext.Printable(verdict.Message)), client.IgnoreNotFound(c.Delete(ctx, op, client.Preconditions{UID: &op.UID})))
		}
		// Its status may still show an earlier verdict.
		if outcome := report.Of(op.Status.Conditions); outcome.IsStalled() && (op.Status.Step.Admitted() || outcome.Reason == v1.ReasonNodeNotReady) {
			return false, errors.New(safetext.Printable(outcome.Message))
		}
		progress.Show(op, time.Since(began))
		return false, nil
	})
	if err != nil {
		return err
	}
	if behind, err := outdated.Is(cmd.Context(), c, op.Name); err != nil || !behind {
		return err
	}
	return fmt.Errorf("the update of node %s was called off; see: stm update status", op.Name)
}
