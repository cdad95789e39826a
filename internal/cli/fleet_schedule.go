package cli

import (
	"io"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/admin"
	"github.com/shturval-updater/shturval-updater/internal/fleet"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/internal/schedule"
)

func fleetSchedule(format *outputFormat, f *scheduleFlags, management *managementFlag) fleetCommand {
	return func(cmd *cobra.Command, args []string, members []fleet.Member) error {
		spec, err := f.read()
		if err != nil {
			return usageError{err}
		} else if len(args) == 0 || args[0] == "" {
			return usageErrorf("give the schedule a name, so that running the command again adds none twice")
		}
		hubs, err := management.find(cmd, members)
		if err != nil {
			return err
		}
		answers := fleet.Ask(members, func(m fleet.Member) (*v1.ShturvalUpdateSchedule, error) {
			s := admin.NewSchedule(args[0], *spec.DeepCopy())
			if err := m.Cluster.EnsureSchedule(cmd.Context(), s); err != nil {
				return nil, err
			}
			return s, nil
		})
		for _, a := range answers {
			if a.Result == nil {
				continue
			}
			for _, warning := range hubs.passedBy(cmd.Context(), a.Cluster, scheduledVersion(a.Result)) {
				warn(cmd, []string{a.Context + ": " + warning})
			}
		}
		return printAnswers(cmd, format, answers, func(w io.Writer) {
			writeAnswers(w, answers, []string{"SCHEDULE", "NEXT WINDOW", "MESSAGE"}, scheduleRow)
		})
	}
}

func scheduleRow(a fleet.Answer[v1.ShturvalUpdateSchedule]) []string {
	status, next := a.Result.Status, ""
	if len(status.NextWindows) > 0 {
		next = schedule.FormatIn(status.NextWindows[0].Start.Time, status.TimeZone)
	}
	return []string{a.Result.Name, next, report.Of(status.Conditions).Message}
}
