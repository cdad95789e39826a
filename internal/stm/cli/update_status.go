package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

func newUpdateStatusCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the version and the stages of the running or the latest update",
		Long: `Show the version and the stages of the running or the latest update.

With --watch, the command follows the update until it ends, also while the API server restarts,
and exits with 1 if the update is blocked, paused or cancelled, or has failed.`,
		Example: "  stm update status --watch\n  stm update status --all-contexts",
		Args:    cobra.NoArgs,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "follow the update until it ends")
	format, color := addOutputFlag(cmd), addColorFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		u, err := c.ReadUpdate(cmd.Context())
		if err != nil {
			return err
		}
		if *watch {
			return followUpdate(cmd, c, format, *color, u, false)
		}
		return printStatus(cmd, format, *color, u)
	})
	addFleetFlags(cmd, fleetStatus(format, watch))
	return cmd
}

func printStatus(cmd *cobra.Command, format *outputFormat, color colorMode, u *v1.ShturvalUpdate) error {
	view := termview.View{Color: color.on(cmd.OutOrStdout())}
	return format.print(cmd, u.Status, func(w io.Writer) { fmt.Fprint(w, view.Render(u, time.Now())) })
}

// followUpdate shows the progress on stderr, and prints the status that the update ends in. With whenReady, a block is no end.
func followUpdate(cmd *cobra.Command, c cluster, format *outputFormat, color colorMode, u *v1.ShturvalUpdate, whenReady bool) error {
	progress := termview.Follower{
		View: termview.View{Color: color.on(cmd.ErrOrStderr())},
		Out:  cmd.ErrOrStderr(),
	}
	err := wait.PollUntilContextCancel(cmd.Context(), admin.Poll, true, func(ctx context.Context) (bool, error) {
		latest, err := c.ReadUpdate(ctx)
		if err == nil {
			u = latest
		}
		waits := whenReady && admin.WaitsForChecks(u)
		if admin.Answered(u) && u.Status.Phase != v1.PhaseUpdating && !waits && report.Of(u.Status.Conditions).Reason != v1.ReasonRetrying {
			return true, nil
		}
		progress.Width = terminalWidth(progress.Out)
		progress.Show(u, err, time.Now())
		return false, nil
	})
	if err != nil {
		return err
	}
	progress.End(u, time.Now())
	if err := printStatus(cmd, format, color, u); err != nil {
		return err
	}
	return endProblem(u)
}

// endProblem says why an update has ended short of its version, or returns nil.
func endProblem(u *v1.ShturvalUpdate) error {
	if u.Status.Phase == v1.PhasePaused || u.Status.Phase == v1.PhaseCancelled {
		return admin.WhyStopped(u)
	}
	return admin.UpdateProblem(u)
}

func (c cluster) history(ctx context.Context) ([]v1.HistoryEntry, error) {
	u, err := c.ReadUpdate(ctx)
	return u.Status.History, err
}

func writeHistory(w io.Writer, history []v1.HistoryEntry) {
	if len(history) == 0 {
		fmt.Fprintln(w, "The updater has not updated this cluster yet.")
		return
	}
	rows := [][]string{{"VERSION", "FROM", "KUBERNETES", "RESULT", "STARTED", "TOOK"}}
	for _, h := range history {
		took := ""
		if h.EndTime != nil {
			took = duration.HumanDuration(h.EndTime.Sub(h.StartTime.Time))
		}
		rows = append(rows, []string{h.Version, h.From, h.Kubernetes, string(h.Result), h.StartTime.UTC().Format(time.RFC3339), took})
	}
	writeColumns(w, rows)
}
