package cli

import "github.com/spf13/cobra"

func newUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update", Short: "Plan, start and control the updates of a cluster or a fleet"}
	connected := addClusterFlags(cmd)
	cmd.AddCommand(
		newUpdateListCommand(connected),
		newUpdateRefreshCommand(connected),
		newUpdatePlanCommand(connected),
		newUpdateStartCommand(connected),
		newUpdateStatusCommand(connected),
		newUpdateHistoryCommand(connected),
	)
	cmd.AddCommand(newUpdateControlCommands(connected)...)
	return cmd
}
