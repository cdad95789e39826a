package update

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

// night is a cluster on 2.14.0 at the start of a window, from 20:00 to midnight, of a schedule that allows minors.
type night struct {
	desiredState
	spec    *v1.ShturvalUpdateScheduleSpec
	objects []v1.ShturvalUpdateSchedule
}

func newNight() *night {
	n := &night{objects: []v1.ShturvalUpdateSchedule{{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: v1.ShturvalUpdateScheduleSpec{
		Schedule: "0 20 * * *", TimeZone: "UTC", WindowDuration: &metav1.Duration{Duration: 4 * time.Hour}, OnWindowExceeded: v1.WindowStop, AllowMinor: true,
	}}}}
	n.spec, n.now = &n.objects[0].Spec, noon.Add(8*time.Hour)
	n.update, n.record = &v1.ShturvalUpdate{ObjectMeta: metav1.ObjectMeta{UID: "first"}}, &record.Record{Current: "2.14.0"}
	n.offer("2.14.2>2.15.0", "2.14.2")
	return n
}

func (n *night) offer(routes ...string) {
	n.channel = v1.ShturvalUpdateChannelStatus{InstalledVersion: n.record.Current}
	for _, text := range routes {
		route := strings.Split(text, ">")
		n.channel.Available = append(n.channel.Available, v1.AvailableVersion{Version: route[len(route)-1], Route: route})
	}
}

// reconcile is one of an updater that has just restarted, and whose checks all pass.
func (n *night) reconcile() string {
	stored, _ := json.Marshal(n.record)
	n.record, n.schedules = &record.Record{Current: n.record.Current}, schedule.Read(n.objects)
	_ = json.Unmarshal(stored, n.record)
	n.note()
	req := n.classify()
	if _, unfinished := n.record.Hop(); req.action != planRoute && req.action != runHop {
		n.record.Stopped = unfinished
		return fmt.Sprint(req.state.phase, " ", req.state.Reason)
	}
	hops := []v1.Hop{{Version: req.target.Version, Digest: req.target.Version}}
	if req.target.Version == "2.15.0" && n.record.Current == "2.14.0" {
		hops = append([]v1.Hop{{Version: "2.14.2", Digest: "2.14.2"}}, hops...)
	}
	n.begin(req.target, hops)
	return strings.TrimSpace("to " + req.target.Version + " " + req.target.Schedule)
}

func (n *night) completeHop() { n.record.Complete(metav1.NewTime(n.now)) }

// A step changes something, and says what the updater then does.
type step struct {
	change func(*night)
	want   string
}

func after(d time.Duration) func(*night) { return func(n *night) { n.now = n.now.Add(d) } }

func TestScheduledUpdates(t *testing.T) {
	const running, closed, idle = "to 2.15.0 nightly", "UpdatePaused WindowClosed", "Idle UpToDate"
	begin, windowEnds := step{func(*night) {}, running}, step{after(4 * time.Hour), closed}
	hopEnds := (*night).completeHop
	freeze := func(n *night) { n.spec.Freezes = []v1.Freeze{{From: "2026-03-01", To: "2026-03-02", Reason: "sale"}} }
	cancel := func(n *night) { n.update.Spec.CancelVersion = "v2.15.0" }
	ask := func(version string) func(*night) { return func(n *night) { n.update.Spec.Version = version } }
	for name, steps := range map[string][]step{
		"a version appears in mid-window": {{func(n *night) { n.offer() }, idle}, {after(time.Hour), idle}, {func(n *night) { n.offer("2.14.2") }, "to 2.14.2 nightly"}},
		"offers from another version":     {{func(n *night) { n.channel.InstalledVersion = "2.13.0" }, idle}},
		"Stop goes on in the next window": {begin, {after(4*time.Hour - time.Second), running}, {after(time.Second), closed}, {after(20 * time.Hour), running}, {hopEnds, running}, {hopEnds, idle}},
		"no hop begins after the window":  {begin, {func(n *night) { n.completeHop(); after(4 * time.Hour)(n) }, closed}},
		"Continue runs to the end":        {{func(n *night) { n.spec.OnWindowExceeded = v1.WindowContinue }, running}, {after(5 * time.Hour), running}, {hopEnds, running}},
		"told to go on unscheduled": {begin, windowEnds, {func(n *night) { n.update.Spec.IgnoreWindowFor = "2.14.2" }, closed},
			{func(n *night) { n.update.Spec.IgnoreWindowFor = "v2.15.0" }, running}},
		"which starts nothing":                  {{func(n *night) { n.update.Spec.IgnoreWindowFor = "2.15.0"; after(-time.Hour)(n) }, idle}},
		"by hand ignores windows and freezes":   {{func(n *night) { freeze(n); after(-time.Hour)(n); ask("2.15.0")(n) }, "to 2.15.0"}},
		"a person takes a scheduled one over":   {begin, windowEnds, {ask("2.15.0"), "to 2.15.0"}},
		"a schedule overrides none by hand":     {{ask("2.14.2"), "to 2.14.2"}, {after(time.Minute), "to 2.14.2"}},
		"nor one of its own":                    {begin, {func(n *night) { n.offer("2.15.1", "2.14.2>2.15.0") }, running}},
		"a passed spec.version does nothing":    {{ask("2.14.0"), running}, {hopEnds, running}, {hopEnds, idle}, {ask("2.14.1"), "Blocked DowngradeRefused"}},
		"a longer window applies":               {begin, windowEnds, {func(n *night) { n.spec.WindowDuration.Duration = 5 * time.Hour }, running}},
		"another policy applies":                {begin, windowEnds, {func(n *night) { n.spec.OnWindowExceeded = v1.WindowContinue }, running}},
		"another expression applies":            {begin, {func(n *night) { n.spec.Schedule = "0 3 * * *" }, closed}},
		"a broken expression pauses":            {begin, {func(n *night) { n.spec.Schedule = "0 0 30 2 *" }, "UpdatePaused InvalidSchedule"}},
		"a lost schedule pauses":                {begin, {func(n *night) { n.objects = nil }, "UpdatePaused InvalidSchedule"}},
		"without allowMinor no minor begins":    {begin, {func(n *night) { n.spec.AllowMinor = false }, running}, {hopEnds, idle}},
		"a freeze holds what is not running":    {begin, {freeze, running}, windowEnds, {after(20 * time.Hour), "UpdatePaused Frozen"}, {after(24 * time.Hour), running}},
		"a pause holds also inside a window":    {begin, {func(n *night) { n.update.Spec.Paused = true }, "UpdatePaused Paused"}, {func(n *night) { n.update.Spec.Paused = false }, running}},
		"a pause keeps an update from starting": {{func(n *night) { n.update.Spec.Paused = true }, "UpdatePaused Paused"}, {after(4 * time.Hour), idle}},
		"a cancel outlasts its field": {begin, {cancel, "Cancelled Cancelled"}, {after(24 * time.Hour), "Cancelled Cancelled"},
			{func(n *night) { n.update.Spec.CancelVersion = "" }, "Blocked UpdateUnfinished"}, {ask("2.15.0"), "to 2.15.0"}},
		"also between two hops": {begin, {func(n *night) { n.completeHop(); cancel(n); n.offer("2.15.0") }, "Cancelled Cancelled"},
			{func(n *night) { n.update.Spec.CancelVersion = "" }, idle}, {func(n *night) { n.offer("2.15.1", "2.15.0") }, "to 2.15.1 nightly"}},
		"a later cancel brings no earlier request back": {{func(n *night) { ask("2.15.0")(n); cancel(n); n.spec.AllowMinor = false }, "to 2.14.2 nightly"},
			{func(n *night) { n.update.Spec.CancelVersion = "2.14.2" }, "Cancelled Cancelled"}},
		"nor is an earlier cancel forgotten":     {{cancel, "Cancelled Cancelled"}, {func(n *night) { n.update = &v1.ShturvalUpdate{ObjectMeta: metav1.ObjectMeta{UID: "second"}} }, idle}},
		"a request that is cleared between hops": {{ask("2.15.0"), "to 2.15.0"}, {func(n *night) { n.completeHop(); n.offer("2.15.0"); ask("")(n) }, idle}},
		"a cancel of another version":            {begin, {func(n *night) { n.update.Spec.CancelVersion = "2.14.1" }, running}},
		"a cancel by hand":                       {{ask("2.15.0"), "to 2.15.0"}, {cancel, "Cancelled Cancelled"}, {ask("2.15.1"), "to 2.15.1"}},
		"deleting the object ends it":            {begin, {func(n *night) { n.update.UID = "" }, "Blocked UpdateUnfinished"}, {func(n *night) { n.update.UID = "second" }, "Blocked UpdateUnfinished"}},
	} {
		n := newNight()
		for i, s := range steps {
			if s.change(n); n.reconcile() != s.want {
				t.Errorf("%s, step %d: got %q, want %q", name, i+1, n.reconcile(), s.want)
				break
			}
		}
	}
}

func TestHalfwayNamesEveryStage(t *testing.T) {
	n := newNight()
	n.reconcile()
	stages := n.record.Stages
	stages[0].State, stages[1].State, stages[2].State = v1.StageCompleted, v1.StageSkipped, v1.StageCompleted
	stages[3].State, stages[3].Message = v1.StageFailed, "Node a is not drained\nmore"
	const want = "The cluster is between 2.14.0 and 2.14.2. Done: Updater, NodeConfig. " +
		"Half done: Kubernetes (1 of 3 kubelets; it had failed: Node a is not drained). Not started: Services"
	if got := halfway(n.record, "1 of 3 kubelets"); got != want {
		t.Errorf("got %s", got)
	}
}
