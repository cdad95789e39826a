package schedule

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestEffects(t *testing.T) {
	type set = []v1.ShturvalUpdateSchedule
	type update = v1.ShturvalUpdate
	today, december := frozen("2026-06-10", "2026-06-11"), frozen("2026-12-20", "2026-12-31")
	goesOn := func(s *spec) { s.OnWindowExceeded = v1.WindowContinue }
	berlin := func(s *spec) { s.TimeZone = "Europe/Berlin" }
	idle := func(*update) {}
	begun := func(phase v1.Phase, floor string) func(*update) {
		return func(u *update) {
			u.Status.Phase, u.Status.Floor, u.Status.Target = phase, floor, &v1.Target{Version: "2.15.0", Schedule: "own", StartTime: &metav1.Time{Time: evening}}
		}
	}
	waiting, running := begun(v1.PhasePaused, "2.15.0"), begun(v1.PhaseUpdating, "2.15.0")
	outdated := func(u *update) {
		u.Status.Cancelled, u.Status.LateNodes = []string{"2.14.2"}, &v1.LateNodes{Count: 1, Names: []string{"worker-9"}}
	}
	var (
		startsOther = Effect{"The update to 2.15.0 would start right now, under schedule other. It is a new minor version", true}
		startsPatch = Effect{"The update to 2.14.2 would start right now, under this schedule", false}
		thaws       = Effect{"The freeze from 2026-06-10 to 2026-06-11 (sale) would no longer hold back schedule other", true}
		resumes     = Effect{"The paused update to 2.15.0 would go on right now", true}
		other       = named("other", minor)
	)
	for name, tt := range map[string]struct {
		before, after set
		state         func(*update)
		want          []Effect
	}{
		"a deleted freeze starts another schedule": {set{named("own", today), other}, set{other}, idle, []Effect{startsOther, thaws}},
		"or lets it start tonight":                 {set{named("own", today), named("other", short)}, set{named("other", short)}, idle, []Effect{thaws}},
		"or once updates are allowed":              {set{named("own", today), other}, set{other}, func(u *update) { u.Spec.Paused = true }, []Effect{thaws}},
		"or in December": {set{named("own", short, december), named("other", short)}, set{named("other", short)}, idle,
			[]Effect{{"The freeze from 2026-12-20 to 2026-12-31 (sale) would no longer hold back schedule other", true}}},
		"a freeze that another schedule has too":  {set{named("own", today), named("other", today)}, set{named("other", today)}, idle, nil},
		"a freeze that is over":                   {set{named("own", frozen("2026-06-01", "2026-06-09")), other}, set{other}, idle, nil},
		"a freeze in which no other window opens": {set{named("own", today), named("other", broken)}, set{named("other", broken)}, idle, nil},
		"the only schedule":                       {set{named("own", today)}, nil, idle, nil},
		"another zone ends a freeze sooner": {set{named("own", today)}, set{named("own", today, berlin)}, idle,
			[]Effect{{"The freeze from 2026-06-10 to 2026-06-11 (sale) would no longer hold back this schedule", true}}},
		"a lower target takes the place of a blocked one": {set{named("own", minor), named("other")}, set{named("other")},
			func(u *update) { u.Status.Target = &v1.Target{Version: "2.15.0", Schedule: "own"} }, []Effect{{"The update to 2.14.2 would start right now, under schedule other", true}}},
		"a new schedule that is open":       {nil, set{named("own")}, idle, []Effect{startsPatch}},
		"one that is closed":                {nil, set{named("own", short)}, idle, nil},
		"one whose releases are too new":    {nil, set{named("own", aged(168))}, idle, nil},
		"one beside an update by hand":      {nil, set{named("own")}, func(u *update) { u.Status.Target = &v1.Target{Version: "2.15.0"} }, nil},
		"one that brings outdated nodes up": {nil, set{named("own")}, outdated, []Effect{{"The outdated nodes would be updated right now, under this schedule: worker-9", false}}},
		"a longer window resumes":           {set{named("own", minor, short)}, set{named("own", minor)}, waiting, []Effect{resumes}},
		"so does Continue":                  {set{named("own", minor, short)}, set{named("own", minor, short, goesOn)}, waiting, []Effect{resumes}},
		"and the return of its schedule":    {nil, set{named("own", minor)}, waiting, []Effect{resumes}},
		"but not against a person's pause":  {set{named("own", minor, short)}, set{named("own", minor)}, func(u *update) { waiting(u); u.Spec.Paused = true }, nil},
		"nor another schedule's window":     {set{named("own", minor, short)}, set{named("own", minor, short), other}, waiting, nil},
		"a shorter window pauses": {set{named("own", minor)}, set{named("own", minor, short)}, running,
			[]Effect{{"The update to 2.15.0 would be paused, as the window of schedule own has closed; it goes on at Wed 2026-06-10 20:00 UTC", false}}},
		"unless the window is lifted":     {set{named("own", minor)}, set{named("own", minor, short)}, func(u *update) { running(u); u.Spec.IgnoreWindowFor = "v2.15.0" }, nil},
		"a running hop outlasts a freeze": {set{named("own", minor)}, set{named("own", minor, today)}, running, nil},
		"no minor between hops": {set{named("own", minor, short)}, set{named("own")}, begun(v1.PhasePaused, "2.14.0"),
			[]Effect{{"The update to 2.15.0 would end on 2.14.0", false}, startsPatch}},
	} {
		u := &update{Status: v1.ShturvalUpdateStatus{CurrentVersion: "2.14.0", Floor: "2.14.0"}}
		tt.state(u)
		at := Snapshot{u, v1.ShturvalUpdateChannelStatus{InstalledVersion: "2.14.0", Available: offered("2.15.0", "2.14.2").Offers}, evening}
		if got := Effects(Read(tt.before), Read(tt.after), "own", at); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}
