// Package schedule decides what the ShturvalUpdateSchedules allow at a moment. It reads no client and no clock.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Schedule is a schedule with its windows.
type Schedule struct {
	Name string
	Spec v1.ShturvalUpdateScheduleSpec
	// Err says why the schedule cannot be used. It then has no windows.
	Err     error
	windows Windows
}

// Set is all schedules of a cluster, which share their freezes.
type Set struct {
	schedules []Schedule
	freezes   []Freeze
}

// Freeze is a time in which no scheduled update starts.
type Freeze struct {
	v1.Freeze
	Schedule   string
	start, end time.Time
}

func (f Freeze) String() string {
	return fmt.Sprintf("schedule %s has a freeze from %s to %s: %s", f.Schedule, f.From, f.To, f.Reason)
}

// Read parses the schedules. The freezes of one that cannot be used hold all the same.
func Read(objects []v1.ShturvalUpdateSchedule) Set {
	var set Set
	for _, o := range objects {
		s := Schedule{Name: o.Name, Spec: o.Spec}
		s.windows, s.Err = ParseWindows(o.Spec.Schedule, o.Spec.TimeZone, o.Spec.WindowDuration.Duration)
		zone, _ := LoadZone(o.Spec.TimeZone)
		days := Windows{Zone: cmp.Or(zone, time.Local)}
		for _, f := range o.Spec.Freezes {
			// The API server has checked the dates.
			from, _ := time.Parse(time.DateOnly, f.From)
			to, _ := time.Parse(time.DateOnly, f.To)
			set.freezes = append(set.freezes, Freeze{f, o.Name, days.Instant(from), days.Instant(to.AddDate(0, 0, 1))})
		}
		set.schedules = append(set.schedules, s)
	}
	slices.SortFunc(set.schedules, func(a, b Schedule) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(set.freezes, func(a, b Freeze) int { return cmp.Or(b.end.Compare(a.end), cmp.Compare(a.Schedule, b.Schedule)) })
	return set
}

// Find returns the schedule of a name.
func (set Set) Find(name string) (Schedule, bool) {
	i := slices.IndexFunc(set.schedules, func(s Schedule) bool { return s.Name == name })
	if i < 0 {
		return Schedule{}, false
	}
	return set.schedules[i], true
}

// Frozen returns the freeze at a moment, or of several the one that ends last.
func (set Set) Frozen(t time.Time) (Freeze, bool) {
	i := slices.IndexFunc(set.freezes, func(f Freeze) bool { return !t.Before(f.start) && t.Before(f.end) })
	if i < 0 {
		return Freeze{}, false
	}
	return set.freezes[i], true
}

// Open reports whether a moment is inside one of the schedule's windows.
func (s Schedule) Open(t time.Time) bool { return s.Err == nil && s.windows.Open(t) }

// OpenNow names a schedule that may start work at a moment, or returns "".
func (set Set) OpenNow(t time.Time) string {
	i := slices.IndexFunc(set.schedules, func(s Schedule) bool { return s.Open(t) })
	if _, frozen := set.Frozen(t); frozen || i < 0 {
		return ""
	}
	return set.schedules[i].Name
}

// Empty is true for a cluster without a schedule.
func (set Set) Empty() bool { return len(set.schedules) == 0 }

// foresight is how many years ahead a chance is looked for. A freeze may be meant to have no end.
const foresight = 10

// NextChance returns the first moment from now on at which a schedule may start an update, or the zero time.
func (set Set) NextChance(s Schedule, now time.Time) time.Time {
	if s.Err != nil {
		return time.Time{}
	}
	for t := now; !t.IsZero() && t.Before(now.AddDate(foresight, 0, 0)); {
		if freeze, frozen := set.Frozen(t); frozen {
			t = freeze.end
		} else if !s.Open(t) {
			t = s.windows.Next(t)
		} else {
			return t.In(s.windows.Zone)
		}
	}
	return time.Time{}
}

// Format writes a time as messages show it.
func Format(t time.Time) string {
	if t.IsZero() {
		return "a time that is not in sight"
	}
	return t.Format("Mon 2006-01-02 15:04 MST")
}

// FormatIn is Format in the zone that a status names, or in UTC if that is only an abbreviation.
func FormatIn(t time.Time, zone string) string {
	if location, err := time.LoadLocation(zone); err == nil {
		return Format(t.In(location))
	}
	return Format(t.UTC())
}
