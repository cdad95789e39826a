package preflight

import v1 "github.com/shturval-updater/shturval-updater/api/v1"

// NextWindow is the next time in which a schedule may start an update.
type NextWindow struct {
	Schedule string `json:"schedule"`
	TimeZone string `json:"timeZone"`
	v1.Chance
	// WouldInstall is the schedule's own choice, which need not be the plan's target.
	WouldInstall string `json:"wouldInstall,omitempty"`
}

// NextWindowOf prefers the schedules that would install the target. It goes by their status, as their zone may be the updater's.
func NextWindowOf(schedules []v1.ShturvalUpdateSchedule, target string) (best *NextWindow) {
	for _, s := range schedules {
		if s.Status.NextChance == nil {
			continue
		}
		if w := (&NextWindow{s.Name, s.Status.TimeZone, *s.Status.NextChance, s.Status.WouldInstall}); best == nil || w.before(best, target) {
			best = w
		}
	}
	return best
}

func (w *NextWindow) before(other *NextWindow, target string) bool {
	if (w.WouldInstall == target) != (other.WouldInstall == target) {
		return w.WouldInstall == target
	}
	return other.Start != nil && (w.Start == nil || w.Start.Before(other.Start))
}
