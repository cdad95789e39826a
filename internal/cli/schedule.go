package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
)

func newScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schedule", Short: "Let a cluster update itself inside windows"}
	connected := addClusterFlags(cmd)
	cmd.AddCommand(newScheduleAddCommand(connected), newScheduleListCommand(connected), newScheduleDeleteCommand(connected))
	return cmd
}

func newScheduleListCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the schedules, with their windows and what they would install", Example: "  stm schedule list", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		schedules, err := c.schedules(cmd.Context())
		if err != nil {
			return err
		}
		return format.print(cmd, schedules, func(w io.Writer) { writeSchedules(w, schedules) })
	})
	return cmd
}

func (c cluster) schedules(ctx context.Context) ([]v1.ShturvalUpdateSchedule, error) {
	var list v1.ShturvalUpdateScheduleList
	if err := c.List(ctx, &list, client.InNamespace(v1.Namespace)); err != nil {
		return nil, c.explain("ShturvalUpdateSchedule", err)
	}
	for i := range list.Items {
		list.Items[i].ManagedFields = nil
	}
	return append([]v1.ShturvalUpdateSchedule{}, list.Items...), nil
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
		rows = append(rows, []string{s.Name, s.Spec.Schedule, cmp.Or(s.Status.TimeZone, s.Spec.TimeZone), shortDuration(s.Spec.WindowDuration), string(s.Spec.OnWindowExceeded), installs})
	}
	writeColumns(w, rows)
	fmt.Fprintln(w)
	for _, s := range schedules {
		fmt.Fprintf(w, "%s: %s.\n", s.Name, statusview.OneLine(cmp.Or(report.Of(s.Status.Conditions).Message, "The updater has not answered yet")))
	}
}

// shortDuration writes 4h for 4h0m0s.
func shortDuration(d *metav1.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Duration.String())
}

func newScheduleDeleteCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a schedule",
		Long:    "Delete a schedule. That is refused while an update runs under it.",
		Example: "  stm schedule delete nightly",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		err := c.Delete(cmd.Context(), &v1.ShturvalUpdateSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: args[0]}})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("the cluster has no schedule %q; see: stm schedule list", args[0])
		} else if err != nil {
			return refusal("delete schedule "+args[0], err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Deleted schedule %s.\n", args[0])
		return nil
	})
	return cmd
}
