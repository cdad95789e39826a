package schedule

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The updater's image has no zone files.

	"github.com/robfig/cron/v3"
)

// minDuration is the shortest window, and maxDuration the longest.
const (
	minDuration = 30 * time.Minute
	maxDuration = 366 * 24 * time.Hour
)

// horizon is how far overlapping windows are followed. It covers both clock changes of a year.
const horizon = 400 * 24 * time.Hour

// Windows is a series of windows. Each is open from its start, and closed from its end on.
type Windows struct {
	Zone     *time.Location
	Duration time.Duration
	// EitherDay is true if both the day of the month and the weekday are restricted. One of them then suffices.
	EitherDay bool

	cron cron.Schedule
}

// ParseWindows reads a five-field expression. An empty zone is that of the process.
func ParseWindows(expression, zone string, duration time.Duration) (Windows, error) {
	parts, err := split(expression)
	if err != nil {
		return Windows{}, fmt.Errorf("the schedule %q cannot be used: %w", expression, err)
	}
	w := Windows{Duration: duration, EitherDay: restricts(parts[2]) && restricts(parts[4])}
	if w.cron, err = parse(parts); err != nil {
		return Windows{}, err
	}
	// A leap year follows, so every date that exists is within the parser's reach.
	if w.cron.Next(time.Date(1999, time.December, 31, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Windows{}, fmt.Errorf("the schedule %q names a date that never comes; check the day and the month", expression)
	}
	if duration < minDuration || duration > maxDuration {
		return Windows{}, fmt.Errorf("a window of %s cannot be used; it must last from 30m to a year", duration)
	}
	w.Zone, err = LoadZone(zone)
	return w, err
}

// LoadZone finds a zone by name. An empty one is that of the process.
func LoadZone(name string) (*time.Location, error) {
	if name = strings.TrimSpace(name); name == "" {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("the time zone %q is unknown; write it like Europe/Berlin or UTC", name)
	}
	return zone, nil
}

// Next returns the first start after t, or the zero time if there is none within five years.
// A time of day that a clock change skips comes at the change, and one that it repeats comes once.
func (w Windows) Next(t time.Time) time.Time {
	// The parser goes wrong at clock changes, so it sees only the wall clock, as if that were UTC.
	for wall := t.UTC().Add(w.offset(t)); ; {
		if wall = w.cron.Next(wall); wall.IsZero() {
			return wall
		}
		if start := w.Instant(wall); start.After(t) {
			return start
		}
	}
}

// Instant returns when the zone's clocks first show a time that is given as UTC, or jump past it.
func (w Windows) Instant(wall time.Time) time.Time {
	const near = 36 * time.Hour
	before, after := w.offset(wall.Add(-near)), w.offset(wall.Add(near))
	for _, offset := range []time.Duration{before, after} {
		if t := wall.Add(-offset); w.offset(t) == offset {
			return t.In(w.Zone)
		}
	}
	jump, _ := wall.Add(-before).In(w.Zone).ZoneBounds()
	return jump
}

func (w Windows) offset(t time.Time) time.Duration {
	_, seconds := t.In(w.Zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Open reports whether t is inside a window.
func (w Windows) Open(t time.Time) bool {
	start := w.Next(t.Add(-w.Duration))
	return !start.IsZero() && !start.After(t)
}

// End returns when the window that is open at t closes, with those that overlap it.
// It is the zero time if they go on for more than a year.
func (w Windows) End(t time.Time) time.Time {
	end := t
	for w.Open(end) {
		if end = w.latest(end).Add(w.Duration); end.Sub(t) > horizon {
			return time.Time{}
		}
	}
	return end
}

// latest finds, by bisection, the last start of a window that is open at t.
func (w Windows) latest(t time.Time) time.Time {
	low, high := w.Next(t.Add(-w.Duration)), t
	for probe := low; high.After(low); probe = low.Add(high.Sub(low) / 2).Truncate(time.Second) {
		if next := w.Next(probe); next.IsZero() || next.After(t) {
			high = probe
		} else {
			low = next
		}
	}
	return low
}
