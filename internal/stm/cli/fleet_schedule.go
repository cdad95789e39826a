package cli

import (
	"io"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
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
		draft := admin.NewSchedule(args[0], spec)
		agreed, err := confirmFleetSchedule(cmd, members, draft, f.yes)
		if err != nil {
			return err
		}
		answers := fleet.Ask(members, func(m fleet.Member) (*v1.ShturvalUpdateSchedule, error) {
			s := draft.DeepCopy()
			if err := m.Cluster.EnsureSchedule(cmd.Context(), s, agreed[m.Context]); err != nil {
				return nil, err
			}
			return s, nil
		})
		for _, a := range answers {
			if a.Result == nil {
				continue
			}
			for _, warning := range hubs.passedBy(cmd.Context(), a.Cluster, scheduledVersion(a.Result)) {
				warn(cmd, a.Context+": "+warning)
			}
		}
		return printAnswers(cmd, format, answers, func(w io.Writer) {
			writeAnswers(w, answers, []string{"SCHEDULE", "NEXT WINDOW", "MESSAGE"}, scheduleRow)
		})
	}
}

// confirmFleetSchedule asks once for all clusters, before any is changed. It returns what is agreed for each context.
func confirmFleetSchedule(cmd *cobra.Command, members []fleet.Member, s *v1.ShturvalUpdateSchedule, yes bool) (map[string]admin.Agreement, error) {
	var all admin.Effects
	agreed := map[string]admin.Agreement{}
	for _, a := range fleet.Ask(members, func(m fleet.Member) (*admin.Timetable, error) {
		t, err := m.Cluster.Timetable(cmd.Context())
		return &t, err
	}) {
		// A cluster that cannot be read now gives its error when the schedule is added, or is refused any effect.
		var effects admin.Effects
		if a.Error == "" {
			effects = a.Result.Adding(s)
		}
		for _, effect := range effects {
			warn(cmd, a.Context+": "+effect.Text)
		}
		if all = append(all, effects...); !yes {
			agreed[a.Context] = effects.Terms().Agree()
		}
	}
	return agreed, confirmEffects(cmd, all, yes, "Add the schedule all the same?")
}

func scheduleRow(a fleet.Answer[v1.ShturvalUpdateSchedule]) []string {
	status, next := a.Result.Status, ""
	if len(status.NextWindows) > 0 {
		next = schedule.FormatIn(status.NextWindows[0].Start.Time, status.TimeZone)
	}
	return []string{a.Result.Name, next, report.Of(status.Conditions).Message}
}
