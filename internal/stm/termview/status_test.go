package termview_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

var (
	update = flag.Bool("update", false, "write the golden files anew")
	noon   = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
)

func golden(t *testing.T, name, got string) {
	t.Helper()
	file := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(file); err != nil || got != string(want) {
		t.Errorf("%s differs (%v); if that is meant, run with -update\ngot:\n%s\nwant:\n%s", file, err, got, want)
	}
}

func ago(d time.Duration) *metav1.Time { return new(metav1.NewTime(noon.Add(-d))) }

func in(u *v1.ShturvalUpdate, phase v1.Phase, outcome report.Outcome) *v1.ShturvalUpdate {
	u.Status.Phase = phase
	outcome.Set(&u.Status.Conditions, u.Generation, *ago(0))
	return u
}

// running is in the second of three hops.
func running() *v1.ShturvalUpdate {
	return in(&v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{
		CurrentVersion: "2.13.0", Floor: "2.14.0", Target: &v1.Target{Version: "2.15.0"},
		Route:   []v1.Hop{{Version: "2.13.0"}, {Version: "2.14.0"}, {Version: "2.15.0"}},
		Nodes:   &v1.NodeCounts{Total: 3, Updated: 1},
		History: []v1.HistoryEntry{{Hop: v1.Hop{Version: "2.14.0"}, From: "2.13.0"}},
		Stages: []v1.Stage{
			{Name: v1.StageUpdater, State: v1.StageCompleted, Message: "Updated to 0.2.0", StartTime: ago(10 * time.Minute), CompletionTime: ago(9 * time.Minute)},
			{Name: v1.StageRemoveServices, State: v1.StageSkipped, Message: "Nothing to remove", StartTime: ago(9 * time.Minute), CompletionTime: ago(9 * time.Minute)},
			{Name: v1.StageNodeConfig, State: v1.StageCompleted, Message: "Updated node-config", StartTime: ago(9 * time.Minute), CompletionTime: ago(270 * time.Second)},
			{Name: v1.StageKubernetes, State: v1.StageRunning, Message: "Draining node worker", StartTime: ago(270 * time.Second)},
			{Name: v1.StageServices, State: v1.StageNotStarted},
		},
	}}, v1.PhaseUpdating, report.Working(v1.ReasonProgressing, "Draining node worker"))
}

func failed(message string) *v1.ShturvalUpdate {
	u := running()
	u.Status.Stages[3].State, u.Status.Stages[3].Message = v1.StageFailed, message
	return in(u, v1.PhaseFailed, report.Stalled(v1.ReasonHostTaskFailed, message))
}

func TestRender(t *testing.T) {
	adopted := func() *v1.ShturvalUpdate {
		return &v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{CurrentVersion: "2.13.0", Floor: "2.13.0"}}
	}
	blocked := in(adopted(), v1.PhaseBlocked, report.Stalled(v1.ReasonReleaseMissing, "the mirror lacks 2.14.0"))
	blocked.Status.Target = &v1.Target{Version: "2.15.0"}
	for name, u := range map[string]*v1.ShturvalUpdate{
		"unanswered": {Status: v1.ShturvalUpdateStatus{ObservedGeneration: -1}},
		"idle":       in(adopted(), v1.PhaseIdle, report.Ready(v1.ReasonUpToDate, "Version 2.13.0 is installed")),
		"blocked":    blocked,
		"running":    running(),
		"failed":     failed("The task on node worker failed: disk full\nFix the cause"),
	} {
		golden(t, name, termview.View{}.Render(u, noon))
	}
}

func TestColorsAddToTheWordsAndChangeNone(t *testing.T) {
	painted := regexp.MustCompile("\x1b\\[(\\d+)m([^\x1b]*)\x1b\\[0m")
	// 31 is red, 32 green, 33 yellow and 90 grey. The first is the phase's, and the others are the stages'.
	for want, u := range map[string]*v1.ShturvalUpdate{"33 32 90 32 33 90": running(), "31 32 90 32 31 90": failed("disk full")} {
		text := termview.View{Color: true}.Render(u, noon)
		var colors []string
		for _, match := range painted.FindAllStringSubmatch(text, -1) {
			colors = append(colors, match[1])
		}
		if got := strings.Join(colors, " "); got != want {
			t.Errorf("got the colours %s, want %s", got, want)
		}
		if got, plain := painted.ReplaceAllString(text, "$2"), (termview.View{}).Render(u, noon); got != plain {
			t.Errorf("without its colours:\n%s\nwant:\n%s", got, plain)
		}
	}
}

func TestAStatusCannotDriveTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\a\b\x7f\u009bz"
	u := failed(text)
	s := &u.Status
	s.CurrentVersion, s.Floor, s.Route[1].Version, s.History[0].From, s.History[0].Version = text, text+"1", text+"2", text, text
	s.Phase, s.Stages[0].Name, s.Stages[0].State = text, text, text
	var out strings.Builder
	(&termview.Follower{Out: &out}).Show(u, nil, noon)
	for _, got := range []string{termview.View{}.Render(u, noon), out.String()} {
		if strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) || !strings.Contains(got, "a [2J") {
			t.Errorf("got %q", got)
		}
	}
}
