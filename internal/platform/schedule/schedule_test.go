package schedule

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

type spec = v1.ShturvalUpdateScheduleSpec

// evening is a Wednesday.
var evening = time.Date(2026, time.June, 10, 18, 0, 0, 0, time.UTC)

func hours(n time.Duration) *metav1.Duration { return &metav1.Duration{Duration: n * time.Hour} }

func named(name string, changes ...func(*spec)) v1.ShturvalUpdateSchedule {
	s := spec{Schedule: "0 20 * * *", TimeZone: "UTC", WindowDuration: hours(24), OnWindowExceeded: v1.WindowStop}
	for _, change := range changes {
		change(&s)
	}
	return v1.ShturvalUpdateSchedule{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s}
}

func minor(s *spec)  { s.AllowMinor = true }
func short(s *spec)  { s.WindowDuration = hours(4) }
func broken(s *spec) { s.Schedule = "0 0 30 2 *" }
func frozen(from, to string) func(*spec) {
	return func(s *spec) { s.Freezes = append(s.Freezes, v1.Freeze{From: from, To: to, Reason: "sale"}) }
}
func aged(n time.Duration) func(*spec) { return func(s *spec) { s.MinReleaseAge = hours(n) } }

// offered reads routes such as "2.15.0>2.16.0", newest first. Each version was first offered a day after the next.
func offered(routes ...string) Cluster {
	c := Cluster{Current: "2.14.0", Floor: "2.14.0"}
	for i, text := range routes {
		route := strings.Split(text, ">")
		c.Offers = append(c.Offers, v1.AvailableVersion{Version: route[len(route)-1], Route: route, FirstOffered: &metav1.Time{Time: evening.AddDate(0, 0, -i)}})
	}
	return c
}

func TestPick(t *testing.T) {
	usual := offered("2.15.0>3.0.0", "2.15.0>2.17.0-rc.1", "2.15.0>2.16.0", "2.15.0", "2.14.2", "2.14.1")
	cancelled := func(c Cluster, version string) Cluster { c.Cancelled = []string{version}; return c }
	halfway := cancelled(usual, "2.15.0")
	halfway.Floor = "2.15.0"
	for _, tt := range []struct {
		name        string
		s           v1.ShturvalUpdateSchedule
		c           Cluster
		want, words string
	}{
		{"patches only", named("s"), usual, "2.14.2", "new major"},
		{"the newest of the major, and no prerelease", named("s", minor), usual, "2.16.0", ""},
		{"only a minor is there", named("s"), offered("2.15.0"), "", "needs allowMinor"},
		{"only a prerelease is there", named("s"), offered("2.14.1-rc.1"), "", "is a prerelease"},
		{"no prerelease on the way", named("s", minor), offered("2.15.0-rc.1>2.15.0"), "", "goes through 2.15.0-rc.1"},
		{"too new", named("s", aged(4*24+1)), usual, "2.14.1", "2.14.2 is too new until Wed 2026-06-10 19:00 UTC"},
		{"just old enough", named("s", aged(4*24)), usual, "2.14.2", ""},
		{"too new on the way", named("s", minor, aged(1)), Cluster{Current: "2.14.0", Floor: "2.14.0", Offers: []v1.AvailableVersion{usual.Offers[2], offered("2.15.0").Offers[0]}}, "", "through 2.15.0, which is too new"},
		{"cancelled", named("s"), cancelled(offered("2.14.2", "2.14.1"), "2.14.2"), "", "2.14.2 was cancelled"},
		{"cancelled, and on the way", named("s", minor), cancelled(usual, "2.15.0"), "", "goes through 2.15.0, which was cancelled"},
		{"newer than what was cancelled", named("s"), cancelled(usual, "2.14.1"), "2.14.2", ""},
		{"a minor was cancelled before it began", named("s"), cancelled(usual, "2.15.0"), "2.14.2", ""},
		{"a minor was cancelled halfway", named("s"), halfway, "", "2.15.0 has stopped halfway"},
		{"no schedule takes that over", named("s", minor), halfway, "", "only by hand"},
	} {
		s, _ := Read([]v1.ShturvalUpdateSchedule{tt.s}).Find("s")
		if got, why := s.pick(tt.c, evening); got != tt.want || !strings.Contains(why, tt.words) {
			t.Errorf("%s: picks %q (%s), want %q (%s)", tt.name, got, why, tt.want, tt.words)
		}
	}
}

func TestDue(t *testing.T) {
	type all = []v1.ShturvalUpdateSchedule
	tokyo := func(s *spec) { s.TimeZone = "Asia/Tokyo" }
	goOn := func(s *spec) { s.OnWindowExceeded = v1.WindowContinue }
	for _, tt := range []struct {
		name      string
		schedules all
		later     time.Duration
		want      string
	}{
		{"at once with 24h", all{named("a")}, 0, "a 2.14.2"},
		{"not yet with 4h", all{named("a", short)}, 2*time.Hour - time.Second, ""},
		{"at 20:00 with 4h", all{named("a", short)}, 2 * time.Hour, "a 2.14.2"},
		{"Continue has no effect on the start", all{named("a", short, goOn)}, 0, ""},
		{"the higher target wins", all{named("a"), named("b", minor), named("c")}, 0, "b 2.15.0"},
		{"but only while it is open", all{named("a"), named("b", minor, short)}, 0, "a 2.14.2"},
		{"one that is broken stops no other", all{named("a", minor, broken), named("b")}, 0, "b 2.14.2"},
		{"a freeze has its last day", all{named("a", frozen("2026-06-01", "2026-06-10"))}, 6*time.Hour - time.Second, ""},
		{"and ends in mid-window", all{named("a", frozen("2026-06-01", "2026-06-10"))}, 6 * time.Hour, "a 2.14.2"},
		{"its days are those of the zone", all{named("a", tokyo, frozen("2026-06-11", "2026-06-11"))}, 0, ""},
		{"it holds for every schedule", all{named("a"), named("b", broken, frozen("2026-06-10", "2026-06-10"))}, 0, ""},
	} {
		target, _ := Read(tt.schedules).Due(offered("2.15.0", "2.14.2"), evening.Add(tt.later))
		if got := strings.TrimSpace(target.Schedule + " " + target.Version); got != tt.want {
			t.Errorf("%s: %q is due, want %q", tt.name, got, tt.want)
		}
	}
}

func TestStatus(t *testing.T) {
	for _, tt := range []struct {
		s             v1.ShturvalUpdateSchedule
		later         time.Duration
		reason, words string
		// times holds the end of the open window, and the start and the end of the next.
		times string
	}{
		{named("s", short), 0, v1.ReasonWindowClosed, "opens Wed 2026-06-10 20:00 UTC. It would install 2.14.2", "- 10T20 11T00"},
		{named("s", short), 3 * time.Hour, v1.ReasonWindowOpen, "open until Thu 2026-06-11 00:00 UTC", "11T00 11T20 12T00"},
		{named("s"), 0, v1.ReasonWindowOpen, "never close", "- 10T20 -"},
		{named("s", short, frozen("2026-06-10", "2026-06-11")), 0, v1.ReasonFrozen, "before Fri 2026-06-12 20:00 UTC, as schedule s has a freeze from 2026-06-10 to 2026-06-11: sale", "- 10T20 11T00"},
		{named("s", func(s *spec) { s.Schedule = "0 0 1-7 * 6" }), 0, v1.ReasonWindowClosed, "and also on each listed weekday", "- 13T00 14T00"},
		{named("s", func(s *spec) { s.TimeZone = "Europe/Berlin" }), 0, v1.ReasonWindowOpen, "The windows overlap", "25T19 11T20 25T19"},
		{named("s", broken), 0, v1.ReasonInvalidSchedule, "never comes", "- - -"},
	} {
		set := Read([]v1.ShturvalUpdateSchedule{tt.s})
		s, _ := set.Find("s")
		status, outcome := set.Status(s, offered("2.14.2"), &v1.ShturvalUpdate{}, evening.Add(tt.later))
		var times []string
		for _, at := range []*metav1.Time{status.WindowEnd, status.NextWindowStart, status.NextWindowEnd} {
			if times = append(times, "-"); at != nil {
				times[len(times)-1] = at.Format("02T15")
			}
		}
		if outcome.Reason != tt.reason || !strings.Contains(outcome.Message, tt.words) || strings.Join(times, " ") != tt.times ||
			status.WindowOpen != (tt.reason == v1.ReasonWindowOpen) || status.NeverCloses != (tt.words == "never close") {
			t.Errorf("got %+v with the times %v in %+v; want %s, %q and %s", outcome, times, status, tt.reason, tt.words, tt.times)
		}
		if tt.reason == v1.ReasonFrozen && (status.NextWindows[1].Freeze != "sale" || status.NextWindows[2].Freeze != "" || status.NextChance.Start.Day() != 12) {
			t.Errorf("the frozen windows are %+v, with the next chance %+v", status.NextWindows, status.NextChance)
		}
	}
}

// The API server takes no year past 9999.
func TestAFreezeWithoutEndHasNoNextChance(t *testing.T) {
	set := Read([]v1.ShturvalUpdateSchedule{named("s", short, frozen("2026-06-01", "9999-12-31"))})
	s, _ := set.Find("s")
	status, outcome := set.Status(s, offered("2.14.2"), &v1.ShturvalUpdate{}, evening)
	if status.NextChance != nil || status.NextWindows[2].Freeze != "sale" || !strings.Contains(outcome.Message, "not in sight") {
		t.Errorf("got %+v and %+v", status, outcome)
	}
}
