package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

func newScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schedule", Short: "Let a cluster update itself inside windows"}
	connected := addClusterFlags(cmd)
	cmd.AddCommand(newScheduleAddCommand(connected), newScheduleListCommand(connected), newScheduleDeleteCommand(connected))
	return cmd
}

func newScheduleListCommand(connected connector) *cobra.Command {
	return newListCommand(connected, "list", "List the schedules, with their windows and what they would install", "  stm schedule list", cluster.Schedules, writeSchedules)
}

func writeSchedules(w io.Writer, schedules []v1.ShturvalUpdateSchedule) {
	if len(schedules) == 0 {
		fmt.Fprintln(w, `The cluster has no schedule. To add one: stm schedule add --cron "0 2 * * *" --window 4h`)
		return
	}
	rows := [][]string{{"NAME", "CRON", "ZONE", "WINDOW", "AT ITS END", "INSTALLS"}}
	for _, s := range schedules {
		installs := "patches"
		if s.Spec.AllowMinor {
			installs = "minors and patches"
		}
		rows = append(rows, []string{s.Name, s.Spec.Schedule, cmp.Or(s.Status.TimeZone, s.Spec.TimeZone), admin.ShortDuration(s.Spec.WindowDuration), string(s.Spec.OnWindowExceeded), installs})
	}
	writeColumns(w, rows)
	fmt.Fprintln(w)
	for _, s := range schedules {
		fmt.Fprintf(w, "%s: %s.\n", s.Name, safetext.OneLine(cmp.Or(report.Of(s.Status.Conditions).Message, "The updater has not answered yet")))
	}
}

func newScheduleDeleteCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a schedule",
		Long: `Delete a schedule. That is refused while an update runs under it.

Its freezes go with it. If that lets another schedule start an update, now or on a day of a freeze,
the command says so and asks, unless given --yes.`,
		Example: "  stm schedule delete nightly",
		Args:    cobra.ExactArgs(1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask, whatever the deletion sets going")
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		if err := untilAgreed(cmd, func() error { return c.deleteSchedule(cmd, args[0], *yes) }); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Deleted schedule %s.\n", args[0])
		return nil
	})
	return cmd
}

func (c cluster) deleteSchedule(cmd *cobra.Command, name string, yes bool) error {
	t, err := c.Timetable(cmd.Context())
	if err != nil && yes {
		return c.DeleteSchedule(cmd.Context(), name, nil)
	} else if err != nil {
		return err
	}
	deletion, err := t.Deleting(name)
	if err != nil {
		return err
	}
	warn(cmd, deletion.Effects.Terms()...)
	if err := confirmEffects(cmd, deletion.Effects, yes, fmt.Sprintf("Delete schedule %s all the same?", name)); err != nil {
		return err
	}
	return c.DeleteSchedule(cmd.Context(), name, deletion.Terms().Agree())
}

// confirmEffects asks about any effect on a terminal. A script needs --yes only for an indirect one:
// that a new schedule goes to work in its own open window is what it was added for.
func confirmEffects(cmd *cobra.Command, effects admin.Effects, yes bool, question string) error {
	if yes || len(effects) == 0 || !effects.Indirect() && !hasTerminal(cmd) {
		return nil
	}
	return confirm(cmd, question, "nothing was changed")
}
