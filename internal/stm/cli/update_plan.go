package cli

import (
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

var errBlocked = errors.New("the update would be blocked")

func newUpdatePlanCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan VERSION",
		Short: "Show what an update would change, and what would block it",
		Long: `Show what an update would change, and what would block it.
Nothing is changed, but a short pod on each node tries a pull from the mirror.

The checks are the updater's own, run with your permissions. One that cannot run from here is Unknown.
Exits with 1 if the update would be blocked, or updates are paused.`,
		Example: "  stm update plan 2.15.0\n  stm update plan 2.15.0 -o json\n  stm update plan 2.15.0 --contexts 'prod-*'",
		Args:    cobra.ExactArgs(1),
	}
	waive := addWaiveFlag(cmd, "plan as if the health `CHECK` were waived; repeat for several")
	format, color := addOutputFlag(cmd), addColorFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		version, err := versionmap.ParseVersion(args[0])
		if err != nil {
			return usageError{err}
		}
		proposal, err := c.Propose(cmd.Context(), version.String(), *waive)
		if err != nil {
			return err
		}
		plan := proposal.Plan
		if err := format.print(cmd, plan, func(w io.Writer) { writePlan(w, color.on(cmd.OutOrStdout()), plan) }); err != nil {
			return err
		}
		return planProblem(plan)
	})
	addFleetFlags(cmd, fleetPlan(format, color, waive))
	return cmd
}

func planProblem(plan *preflight.Plan) error {
	if plan.Blocked {
		return errBlocked
	} else if plan.Paused {
		return errors.New("updates are paused")
	}
	return nil
}

func writePlan(w io.Writer, color bool, plan *preflight.Plan) {
	termview.WritePlan(w, termview.View{Color: color}, plan, time.Now())
}

func addWaiveFlag(cmd *cobra.Command, usage string) *admin.Waivers {
	var w admin.Waivers
	cmd.Flags().Var(&w, "waive", usage)
	return &w
}
