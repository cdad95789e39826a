package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const listedWindows = 3

// Status describes a schedule at a moment, but for its conditions, which the outcome is for.
func (set Set) Status(s Schedule, c Cluster, u *v1.ShturvalUpdate, now time.Time) (v1.ShturvalUpdateScheduleStatus, report.Outcome) {
	var status v1.ShturvalUpdateScheduleStatus
	if t := u.Status.Target; t != nil && t.Schedule == s.Name && t.StartTime != nil {
		status.UpdatingTo = t.Version
	}
	if s.Err != nil {
		return status, report.Stalled(v1.ReasonInvalidSchedule, s.Err.Error())
	}
	if status.TimeZone = s.zone().String(); s.zone() == time.Local {
		status.TimeZone = strings.Replace(status.TimeZone, "Local", now.Local().Format("MST"), 1)
	}
	outcome := set.describeWindows(&status, s, now)
	sentences := []string{outcome.Message, s.describeTarget(&status, c, u, now)}
	if s.windows.EitherDay {
		sentences = append(sentences, "A window opens on each listed day of the month, and also on each listed weekday")
	}
	outcome.Message = strings.Join(sentences, ". ")
	return status, outcome
}

func (s Schedule) zone() *time.Location { return cmp.Or(s.windows.Zone, time.Local) }

func (set Set) describeWindows(status *v1.ShturvalUpdateScheduleStatus, s Schedule, now time.Time) report.Outcome {
	for start := s.windows.Next(now); !start.IsZero() && len(status.NextWindows) < listedWindows; start = s.windows.Next(start) {
		w := v1.Window{Start: metav1.NewTime(start), End: metav1.NewTime(start.Add(s.windows.Duration))}
		if freeze, frozen := set.Frozen(start); frozen && !before(set.NextChance(s, start), w.End.Time) {
			w.Freeze = freeze.Reason
		}
		status.NextWindows = append(status.NextWindows, w)
	}
	outcome := report.Ready(v1.ReasonWindowClosed, "No window opens within five years")
	if len(status.NextWindows) > 0 {
		next := status.NextWindows[0].Start
		status.NextWindowStart, status.NextWindowEnd = &next, optional(s.windows.End(next.Time))
		status.NeverCloses = status.NextWindowEnd == nil
		outcome.Message = "The next window opens " + Format(next.Time)
	}
	if status.WindowOpen = s.Open(now); status.WindowOpen {
		end := s.windows.End(now)
		status.WindowEnd, status.NeverCloses = optional(end), end.IsZero()
		outcome = report.Ready(v1.ReasonWindowOpen, "The window is open until "+Format(end))
	}
	if start := set.NextChance(s, now); !start.IsZero() {
		status.NextChance = &v1.Chance{End: optional(s.windows.End(start))}
		if start.After(now) {
			status.NextChance.Start = optional(start)
		}
	}
	if status.NeverCloses {
		outcome.Message = "The windows overlap, so they never close; to have updates start only at the scheduled time, shorten the window"
	} else if s.overlaps(status.NextWindows) {
		outcome.Message += ". The windows overlap, and close only at a clock change or a gap in the schedule"
	}
	if freeze, frozen := set.Frozen(now); frozen {
		outcome = report.Ready(v1.ReasonFrozen, fmt.Sprintf("No update starts before %s, as %s", Format(set.NextChance(s, now)), freeze))
	}
	return outcome
}

// overlaps is true if windows run into one another for more than a week. A long day may part two of them.
func (s Schedule) overlaps(next []v1.Window) bool {
	const week = 7 * 24 * time.Hour
	return slices.ContainsFunc(next, func(w v1.Window) bool { return s.windows.End(w.Start.Time).Sub(w.End.Time) > week })
}

func (s Schedule) describeTarget(status *v1.ShturvalUpdateScheduleStatus, c Cluster, u *v1.ShturvalUpdate, now time.Time) string {
	target, trouble := u.Status.Target, report.Of(u.Status.Conditions)
	switch {
	case status.UpdatingTo != "":
		return "The update to " + target.Version + " runs under this schedule"
	case target != nil && (target.Schedule == "" || target.StartTime != nil):
		return "It waits for the update to " + target.Version
	}
	version, passedOver := s.pick(c, now)
	status.WouldInstall = version
	text := "It has nothing to install"
	switch {
	case version != "" && u.Spec.Paused:
		text = "It would install " + version + ", but updates are paused"
	case version != "" && u.Status.Phase == v1.PhaseBlocked:
		text = fmt.Sprintf("It would install %s, but the update is blocked (%s)", version, trouble.Reason)
	case version != "":
		text = "It would install " + version
	}
	return strings.TrimSuffix(text+"; "+passedOver, "; ")
}

// before takes the zero time for never.
func before(a, b time.Time) bool { return !a.IsZero() && a.Before(b) }

func optional(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}
