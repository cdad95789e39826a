package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

func newUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update", Short: "Plan, start and control the updates of a cluster or a fleet"}
	connected := addClusterFlags(cmd)
	cmd.AddCommand(
		newOffersCommand(connected, "list", "List the versions on offer, as of the channel's latest poll", "--all-contexts", admin.Cluster.ReadChannel),
		newOffersCommand(connected, "refresh", "Make the channel poll now, and list the versions on offer", "--contexts 'prod-*'", admin.Cluster.Refresh),
		newUpdatePlanCommand(connected),
		newUpdateStartCommand(connected),
		newUpdateStatusCommand(connected),
		newListCommand(connected, "history", "List the latest hops, newest first", "  stm update history -o json", cluster.history, writeHistory),
		newControlCommand(connected, "pause", "Hold the running update, and any later one",
			"No stage or node starts. A drain is called off, and a host that is being changed finishes.", cluster.Pause),
		newControlCommand(connected, "resume", "Go on with a paused update",
			"If it waits for its window, it goes on at once, and runs to its end.", cluster.Resume),
		newControlCommand(connected, "retry", "Try again what has failed",
			"It repeats a failed task on a node, and the upgrade of a service, also one that you have rolled back.\nIt does not end a pause, and does nothing for a later failure.", cluster.Retry),
		newControlCommand(connected, "cancel", "End the running update where it is",
			"Nothing is undone, and no schedule starts it again. To finish it later: stm update start", cluster.Cancel),
	)
	return cmd
}

// newControlCommand makes a command that changes the update, and prints the updater's answer.
func newControlCommand(connected connector, name, short, long string, act func(cluster, context.Context) (*v1.ShturvalUpdate, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Long: short + ".\n\n" + long, Example: "  stm update " + name, Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		u, err := act(c, cmd.Context())
		if err != nil {
			return err
		}
		return format.print(cmd, u.Status, func(w io.Writer) {
			fmt.Fprintf(w, "%s.\n", safetext.Printable(report.Of(u.Status.Conditions).Message))
		})
	})
	return cmd
}
