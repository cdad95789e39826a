package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

// repairAnswer is what the updater says of a node that is to be repaired. One of the two is set.
type repairAnswer struct {
	Repair *v1.Repair     `json:"repair,omitempty"`
	Held   *v1.HeldRepair `json:"held,omitempty"`
}

func newNodeRepairCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair NODE",
		Short: "Drain a node, and replace its machine",
		Long: `Drain a node, and replace its machine through Cluster API. This works with automatic repair off, and past its limits.

It sets the annotation ` + v1.RepairAnnotation + `=true on the node. Until the machine is deleted,
removing that calls the repair off. Exits with 1 if the repair is refused or, with --wait, fails.`,
		Example: "  stm node repair worker-1 --wait",
		Args:    cobra.ExactArgs(1),
	}
	toEnd := cmd.Flags().Bool("wait", false, "show the progress until the replacement is healthy")
	allowLoss := cmd.Flags().Bool("allow-volume-loss", false, "delete the machine even if it has the only copy of a volume")
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		request := []string{v1.RepairAnnotation}
		if *allowLoss {
			request = append(request, v1.AllowVolumeLossAnnotation)
		}
		answer, err := c.repair(cmd, args[0], request, *toEnd)
		if err != nil {
			return err
		}
		message, failed := safetext.OneLine(answer.message()), answer.refused() || answer.Repair != nil && answer.Repair.State != v1.RepairRunning && answer.Repair.State != v1.RepairCompleted
		if err := format.print(cmd, answer, func(w io.Writer) {
			if !failed {
				fmt.Fprintln(w, message)
			}
		}); err != nil || !failed {
			return err
		}
		return errors.New(message)
	})
	return cmd
}

func (a repairAnswer) message() string {
	if a.Repair != nil {
		return a.Repair.Message
	}
	return a.Held.Message
}

// refused is true for a cause that does not pass by itself.
func (a repairAnswer) refused() bool {
	return a.Held != nil && a.Held.Reason != v1.ReasonRepairQueued && a.Held.Reason != v1.ReasonNodeBusy
}

// repair sets the annotations of a request. It takes back one that is refused, or it would strike whenever the cause has gone.
func (c cluster) repair(cmd *cobra.Command, name string, request []string, toEnd bool) (repairAnswer, error) {
	ctx := cmd.Context()
	node, err := c.node(ctx, name)
	if err != nil {
		return repairAnswer{}, err
	}
	u, err := c.ReadUpdate(ctx)
	if err != nil {
		return repairAnswer{}, err
	}
	if err := c.annotate(ctx, node, func(m *metav1.ObjectMeta) {
		for _, key := range request {
			metav1.SetMetaDataAnnotation(m, key, "true")
		}
	}); err != nil {
		return repairAnswer{}, admin.Refusal("ask for the repair", err)
	}
	answer, err := c.followRepair(cmd, name, u.Status.Repairs.Recent, toEnd)
	if answer.refused() {
		err = c.annotate(ctx, node, func(m *metav1.ObjectMeta) {
			for _, key := range request {
				delete(m.Annotations, key)
			}
		})
	}
	return answer, err
}

func (c cluster) annotate(ctx context.Context, node *corev1.Node, change func(*metav1.ObjectMeta)) error {
	patch := client.MergeFrom(node.DeepCopy())
	change(&node.ObjectMeta)
	return c.Patch(ctx, node, patch)
}

func (c cluster) followRepair(cmd *cobra.Command, node string, before []v1.Repair, toEnd bool) (answer repairAnswer, err error) {
	began, progress := time.Now(), termview.Log{Out: cmd.ErrOrStderr()}
	ours := func(r v1.Repair) bool {
		return r.Node == node && !slices.ContainsFunc(before, func(b v1.Repair) bool {
			return b.Machine == r.Machine && b.StartTime.Equal(&r.StartTime) && b.State != v1.RepairRunning
		})
	}
	err = wait.PollUntilContextCancel(cmd.Context(), admin.Poll, true, func(ctx context.Context) (bool, error) {
		u, _ := c.ReadUpdate(ctx) // The next read may succeed.
		s := u.Status.Repairs
		begun, held := slices.IndexFunc(s.Recent, ours), slices.IndexFunc(s.Held, func(h v1.HeldRepair) bool { return h.Name == node && h.Requested })
		switch unanswered := answer == (repairAnswer{}); {
		case begun >= 0:
			answer = repairAnswer{Repair: &s.Recent[begun]}
		case held >= 0:
			answer = repairAnswer{Held: &s.Held[held]}
		case unanswered && time.Since(began) > admin.AnswerTimeout:
			return false, fmt.Errorf("the node is annotated, but %w", admin.ErrNoAnswer)
		case unanswered:
			return false, nil
		case answer.Held != nil && u.UID != "":
			return false, fmt.Errorf("the request is withdrawn, or other work has replaced node %s", node)
		}
		done := !toEnd || answer.refused() || answer.Repair != nil && answer.Repair.State != v1.RepairRunning
		if !done {
			progress.Say("", answer.message(), time.Since(began))
		}
		return done, nil
	})
	return answer, err
}
