package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// scheduleFlags is a schedule as it is typed.
type scheduleFlags struct {
	admin.Timing
	minAge  time.Duration
	freezes []string
	yes     bool
}

func newScheduleAddCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [NAME] --cron EXPRESSION",
		Short: "Add a schedule, and show its next three windows",
		Long: `Add a schedule, and show its next three windows. Without a name, one is generated.

The expression marks the start of each window. If a window is open now and a suitable version is on offer,
the update starts at once. With the default of 24h, a daily schedule is always open.

The command says what the schedule sets going or stops right now, and asks, unless given --yes.
Without a terminal it goes on, and needs --yes only if a paused update would be resumed.

With several contexts, the name is required. Each cluster then goes by itself, and not in waves.`,
		Example: `  stm schedule add nightly --cron "0 2 * * *" --window 4h --time-zone Europe/Berlin
  stm schedule add --cron "0 20 1 * *" --allow-minor --min-release-age 168h --freeze "2026-12-20..2027-01-05=year end"
  stm schedule add nightly --cron "0 2 * * *" --window 4h --contexts 'prod-*'`,
		Args: cobra.MaximumNArgs(1),
	}
	var f scheduleFlags
	cmd.Flags().StringVar(&f.Cron, "cron", "", "`EXPRESSION` for the start of each window, in quotes: minute, hour, day of the month, month, weekday")
	cmd.Flags().StringVar(&f.Zone, "time-zone", "", "`ZONE` such as Europe/Berlin (default: the updater's, usually UTC)")
	cmd.Flags().DurationVar(&f.Window, "window", admin.UsualWindow, "how long each window stays open, 30m or more")
	cmd.Flags().StringVar(&f.Policy, "on-window-exceeded", string(v1.WindowStop), "`POLICY` when the window closes: Stop pauses the update, Continue lets it run to its end")
	cmd.Flags().BoolVar(&f.AllowMinor, "allow-minor", false, "install new minor versions too, not only patches")
	cmd.Flags().DurationVar(&f.minAge, "min-release-age", 0, "how long a version must have been on offer, such as 168h")
	cmd.Flags().StringArrayVar(&f.freezes, "freeze", nil, "`FROM..TO=REASON`: days on which no scheduled update starts; repeat for several")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask, whatever the schedule sets going")
	format, management := addOutputFlag(cmd), addManagementFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := f.read()
		if err != nil {
			return usageError{err}
		}
		s := admin.NewSchedule(strings.Join(args, ""), spec)
		return connected(func(cmd *cobra.Command, _ []string, c cluster) error {
			hubs, err := management.read(cmd)
			if err != nil {
				return err
			}
			if err := untilAgreed(cmd, func() error { return c.addSchedule(cmd, s, f.yes) }); err != nil {
				return err
			}
			warn(cmd, hubs.passedBy(cmd.Context(), c.Cluster, scheduledVersion(s))...)
			return format.print(cmd, s, func(w io.Writer) { writeAdded(w, s) })
		})(cmd, args)
	}
	addFleetFlags(cmd, fleetSchedule(format, &f, management))
	return cmd
}

func (c cluster) addSchedule(cmd *cobra.Command, s *v1.ShturvalUpdateSchedule, yes bool) error {
	t, err := c.Timetable(cmd.Context())
	if err != nil && yes {
		return c.AddSchedule(cmd.Context(), s, nil)
	} else if err != nil {
		return err
	}
	effects := t.Adding(s)
	warn(cmd, effects.Terms()...)
	if err := confirmEffects(cmd, effects, yes, "Add the schedule all the same?"); err != nil {
		return err
	}
	return c.AddSchedule(cmd.Context(), s, effects.Terms().Agree())
}

// scheduledVersion is what a schedule installs or would install, or "".
func scheduledVersion(s *v1.ShturvalUpdateSchedule) string {
	return cmp.Or(s.Status.UpdatingTo, s.Status.WouldInstall)
}

func (f scheduleFlags) read() (v1.ShturvalUpdateScheduleSpec, error) {
	var spec v1.ShturvalUpdateScheduleSpec
	if f.Cron == "" {
		return spec, errors.New(`give the start of each window with --cron, such as --cron "0 2 * * *"`)
	}
	if err := f.Apply(&spec); err != nil {
		return spec, err
	}
	if f.minAge != 0 {
		spec.MinReleaseAge = &metav1.Duration{Duration: f.minAge}
	}
	for _, text := range f.freezes {
		freeze, err := parseFreeze(text)
		if err != nil {
			return spec, err
		}
		spec.Freezes = append(spec.Freezes, freeze)
	}
	return spec, nil
}

func parseFreeze(text string) (v1.Freeze, error) {
	days, reason, _ := strings.Cut(text, "=")
	from, to, _ := strings.Cut(days, "..")
	f := v1.Freeze{From: strings.TrimSpace(from), To: strings.TrimSpace(cmp.Or(to, from)), Reason: strings.TrimSpace(reason)}
	_, fromErr := time.Parse(time.DateOnly, f.From)
	_, toErr := time.Parse(time.DateOnly, f.To)
	if fromErr != nil || toErr != nil || f.To < f.From || f.Reason == "" || strings.HasSuffix(days, "..") {
		return f, fmt.Errorf(`--freeze %q needs a first day, a last day and a reason, such as "2026-12-20..2027-01-05=year end"`, text)
	}
	return f, nil
}

func writeAdded(w io.Writer, s *v1.ShturvalUpdateSchedule) {
	fmt.Fprintf(w, "Added schedule %s. %s.\n\n", s.Name, safetext.OneLine(report.Of(s.Status.Conditions).Message))
	rows := [][]string{{"NEXT WINDOWS", "UNTIL"}}
	for _, next := range s.Status.NextWindows {
		row := []string{schedule.FormatIn(next.Start.Time, s.Status.TimeZone), schedule.FormatIn(next.End.Time, s.Status.TimeZone)}
		if next.Freeze != "" {
			row = append(row, "frozen: "+next.Freeze)
		}
		rows = append(rows, row)
	}
	writeColumns(w, rows)
}
