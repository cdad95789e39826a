package v1_test

import (
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func (s server) testSchedule(t *testing.T) {
	schedule := &v1.ShturvalUpdateSchedule{ObjectMeta: named("nightly"), Spec: v1.ShturvalUpdateScheduleSpec{Schedule: "0 20 * * *"}}
	s.create(t, schedule)
	if spec := schedule.Spec; spec.WindowDuration.Duration != 24*time.Hour || spec.OnWindowExceeded != v1.WindowStop || spec.AllowMinor {
		t.Errorf("the defaults are %+v", spec)
	}
	for spec, refusal := range map[string]string{
		`"schedule":" 0  20\t*\u00a0* 7\n"`:     "",
		`"schedule":"@daily"`:                   "",
		`"schedule":""`:                         "five fields",
		`"schedule":"0 0 20 * * *"`:             "five fields",
		`"schedule":"@every 1h"`:                "no fixed start",
		`"schedule":"CRON_TZ=UTC 0 20 * * *"`:   "put the zone in timeZone",
		`"windowDuration":"30m"`:                "",
		`"windowDuration":"29m59s"`:             "from 30m",
		`"windowDuration":"1d"`:                 "in hours and minutes",
		`"windowDuration":"9000h"`:              "to a year",
		`"onWindowExceeded":"Continue"`:         "",
		`"onWindowExceeded":"Pause"`:            `"Stop", "Continue"`,
		`"minReleaseAge":"168h"`:                "",
		`"minReleaseAge":"7d"`:                  "168h for a week",
		freeze("2026-12-24", "2026-12-24", "x"): "",
		freeze("2026-12-24", "2026-12-23", "x"): "must not be before",
		freeze("2026-02-30", "2026-12-23", "x"): "date",
		freeze("2026-12-24", "2026-12-25", ""):  "reason",
	} {
		wantRefusal(t, spec, s.try(t, schedule, spec), refusal)
	}
}

func freeze(from, to, reason string) string {
	return `"freezes":[{"from":"` + from + `","to":"` + to + `","reason":"` + reason + `"}]`
}

func (s server) testControls(t *testing.T) {
	u := s.newUpdate(t)
	for spec, refusal := range map[string]string{
		`"paused":true,"cancelVersion":"v2.15.0","ignoreWindowFor":""`: "",
		`"cancelVersion":"yes"`:                                "cancelVersion",
		`"waive":[{"check":"Drains","version":"2.15.0"}]`:      "",
		`"waive":[{"check":"Drains"}]`:                         "version",
		`"waive":[{"check":"VersionSkew","version":"2.15.0"}]`: "cannot be waived",
		`"waive":[{"check":"Artifacts","version":"2.15.0"}]`:   "cannot be waived",
	} {
		wantRefusal(t, spec, s.try(t, u, spec), refusal)
	}
}
