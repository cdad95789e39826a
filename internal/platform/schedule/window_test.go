package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func at(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04:05", text+":00"[:19-len(text)])
	if err != nil {
		panic(err)
	}
	return t
}

func show(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format("2006-01-02 15:04")
}

func TestOpenAndEnd(t *testing.T) {
	const berlin = "Europe/Berlin"
	for _, tt := range []struct {
		name, cron, zone string
		hours            time.Duration
		// All times are UTC. end is empty where the window is closed.
		now, end, next string
	}{
		{"yesterday's start counts with 24h", "0 20 * * *", "UTC", 24, "2026-06-10 18:00", "never", "2026-06-10 20:00"},
		{"and not with 4h", "0 20 * * *", "UTC", 4, "2026-06-10 18:00", "", "2026-06-10 20:00"},
		{"open at its start", "0 20 * * *", "UTC", 4, "2026-06-10 20:00", "2026-06-11 00:00", "2026-06-11 20:00"},
		{"open in its last second", "0 20 * * *", "UTC", 4, "2026-06-10 23:59:59", "2026-06-11 00:00", "2026-06-11 20:00"},
		{"closed at its end", "0 20 * * *", "UTC", 4, "2026-06-11 00:00", "", "2026-06-11 20:00"},
		{"across midnight, into a day that is not listed", "0 22 * * 5", "UTC", 6, "2026-06-13 03:00", "2026-06-13 04:00", "2026-06-19 22:00"},
		{"overlapping windows close with the last", "0 20,22 * * *", "UTC", 3, "2026-06-10 20:30", "2026-06-11 01:00", "2026-06-10 22:00"},
		{"each minute", "* * * * *", "UTC", 1, "2026-06-10 20:30", "never", "2026-06-10 20:31"},
		{"in a zone", "0 20 * * *", berlin, 4, "2026-06-10 18:00", "2026-06-10 22:00", "2026-06-11 18:00"},
		{"a skipped time comes at the change", "30 2 * * 0", berlin, 2, "2026-03-29 01:00", "2026-03-29 03:00", "2026-04-05 00:30"},
		{"a repeated time comes first", "30 2 * * *", berlin, 1, "2026-10-25 00:30", "2026-10-25 01:30", "2026-10-26 01:30"},
		{"and only once", "30 2 * * *", berlin, 1, "2026-10-25 01:30", "", "2026-10-26 01:30"},
		{"a window lasts as long in a short night", "0 23 * * *", berlin, 6, "2026-03-28 23:00", "2026-03-29 04:00", "2026-03-29 21:00"},
		{"a long day parts windows of 24h", "0 20 * * *", berlin, 24, "2026-06-10 18:00", "2026-10-25 18:00", "2026-06-11 18:00"},
		{"a change at midnight keeps the weekday", "0 1 * * 6", "America/Santiago", 1, "2026-09-05 12:00", "", "2026-09-12 04:00"},
		{"a change of half an hour", "0 5 * * *", "Australia/Lord_Howe", 1, "2026-10-03 12:00", "", "2026-10-03 18:00"},
		{"a day that a zone has skipped", "0 12 * * *", "Pacific/Apia", 1, "2011-12-30 00:00", "", "2011-12-30 10:00"},
		{"a leap day", "0 0 29 2 *", "UTC", 24, "2026-06-10 18:00", "", "2028-02-29 00:00"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w, err := ParseWindows(tt.cron, tt.zone, tt.hours*time.Hour)
			if err != nil {
				t.Fatal(err)
			}
			now, end := at(tt.now), ""
			if w.Open(now) {
				end = show(w.End(now))
			}
			if next := show(w.Next(now)); end != tt.end || next != tt.next {
				t.Errorf("ends %q, next %q; want %q and %q", end, next, tt.end, tt.next)
			}
		})
	}
}

func TestWeekdays(t *testing.T) {
	for expression, want := range map[string]string{
		"0 0 * * 7": "Sun", "0 0 * * 0": "Sun", "0 0 * * SUN": "Sun", "0 0 * * 7-7": "Sun", "@Weekly": "Sun",
		"0 0 * * 5-7": "Fri Sat Sun", "0 0 * * SAT-SUN": "Sat Sun", "0 0 * * 1,7": "Mon Sun", "0 0 * * sun-tue": "Mon Tue Sun",
		"0 0 * * 1-7/2": "Mon Wed Fri Sun", "0 0 * * 2-7/2": "Tue Thu Sat", "0 0 * * 0-7": "Mon Tue Wed Thu Fri Sat Sun",
		" 0  0\t*\u00a0* 3\r\n": "Wed",
	} {
		w, err := ParseWindows(expression, "UTC", time.Hour)
		if err != nil {
			t.Errorf("%q: %v", expression, err)
			continue
		}
		var days []string
		for start := w.Next(at("2026-06-07 12:00")); start.Before(at("2026-06-14 12:00")); start = w.Next(start) {
			days = append(days, start.Format("Mon"))
		}
		if got := strings.Join(days, " "); got != want {
			t.Errorf("%q fires on %s, want %s", expression, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"0 0 30 2 *": "never comes", "0 0 31 4,6 *": "never comes",
		"@every 1h": "no fixed start", "@reboot": "five fields", "": "five fields", "0 0 20 * * *": "five fields",
		"CRON_TZ=UTC 0 20 * * *": "must not name a zone", "CRON_TZ=UTC": "must not name a zone", " TZ=": "must not name a zone",
		", * * * *": `the minute ","`, "*-5 * * * *": `the minute "*-5"`, "*/90 * * * *": "longer than the field", "*/0 * * * *": "the minute",
		"0 24 * * *": `the hour "24"`, "0 22-2 * * *": `the hour "22-2"`, "0 0 * * 8": `the weekday "8"`, "0 0 * * 9-7": `the weekday "9-7"`,
		"0 0 * * monday": "the weekday", "0 0 * * 6#1": "the weekday", "0 0 L * *": "the day of the month",
	} {
		if _, err := ParseWindows(expression, "UTC", time.Hour); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expression, err, want)
		}
	}
	for _, zone := range []string{"Berlin", "Local", "../etc/passwd"} {
		if _, err := ParseWindows("0 0 * * *", zone, time.Hour); err == nil || !strings.Contains(err.Error(), "Europe/Berlin") {
			t.Errorf("zone %q: got %v", zone, err)
		}
	}
	if _, err := ParseWindows("0 0 * * *", "", minDuration-time.Second); err == nil {
		t.Error("a window under 30m was accepted")
	}
}

// The reference watches a wall clock minute by minute, and starts a window when that first reaches a listed time.
func TestWindowsMatchAWatchedClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}).Draw(t, "zone")
		minute, hour := rapid.IntRange(0, 59).Draw(t, "minute"), rapid.IntRange(0, 4).Draw(t, "hour")
		other := rapid.IntRange(0, 23).Draw(t, "other hour")
		length := time.Duration(rapid.IntRange(30, 10*60).Draw(t, "minutes")) * time.Minute
		change := at(rapid.SampledFrom([]string{"2026-03-29", "2026-10-25", "2026-04-05", "2026-09-06", "2026-10-04"}).Draw(t, "day") + " 00:00")
		now := change.Add(time.Duration(rapid.IntRange(-24*3600, 24*3600).Draw(t, "seconds")) * time.Second)
		w, err := ParseWindows(fmt.Sprintf("%d %d,%d * * *", minute, hour, other), zone, length)
		if err != nil {
			t.Fatal(err)
		}
		end := now
		var shown, closes time.Time
		for tick := change.Add(-72 * time.Hour); !tick.After(end); tick = tick.Add(time.Minute) {
			wall := at(tick.In(w.Zone).Format("2006-01-02 15:04"))
			if shown.IsZero() {
				shown = wall
			}
			for shown.Before(wall) {
				if shown = shown.Add(time.Minute); shown.Minute() == minute && (shown.Hour() == hour || shown.Hour() == other) {
					closes = tick.Add(length)
				}
			}
			if closes.After(end) {
				end = closes
			}
		}
		if w.Open(now) != end.After(now) || !w.End(now).Equal(end) {
			t.Fatalf("at %s: open %t until %s, want until %s", now, w.Open(now), w.End(now), end)
		}
	})
}
