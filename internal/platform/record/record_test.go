package record_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

var now = metav1.NewTime(time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC))

func hops(versions ...string) []v1.Hop {
	var hops []v1.Hop
	for _, version := range versions {
		hops = append(hops, v1.Hop{Version: version, Digest: "digest of " + version})
	}
	return hops
}

func describe(r *record.Record) string {
	var route, history []string
	for _, hop := range r.Route {
		route = append(route, hop.Version)
	}
	for _, entry := range r.History {
		history = append(history, fmt.Sprintf("%s>%s %s", entry.From, entry.Version, entry.Result))
	}
	return fmt.Sprintf("on %s, floor %s, route %v, history [%s]", r.Current, r.Floor(), route, strings.Join(history, ", "))
}

func TestARecordFollowsItsUpdates(t *testing.T) {
	r := &record.Record{Current: "1"}
	for _, step := range []struct {
		name   string
		follow []v1.Hop // nil completes the hop
		want   string
	}{
		{"a hop raises the floor", hops("2", "3"), "on 1, floor 2, route [2 3], history [1>2 Unfinished]"},
		{"a new target keeps the hop", hops("2", "4"), "on 1, floor 2, route [2 4], history [1>2 Unfinished]"},
		{"the hop ends", nil, "on 2, floor 2, route [2 4], history [1>2 Completed]"},
		{"the route keeps what is done", hops("4"), "on 2, floor 4, route [2 4], history [2>4 Unfinished, 1>2 Completed]"},
		{"a later version takes over", hops("5"), "on 2, floor 5, route [2 5], history [2>5 Unfinished, 2>4 Superseded, 1>2 Completed]"},
		{"the update ends", nil, "on 5, floor 5, route [2 5], history [2>5 Completed, 2>4 Superseded, 1>2 Completed]"},
		{"the next has its own route", hops("6"), "on 5, floor 6, route [6], history [5>6 Unfinished, 2>5 Completed, 2>4 Superseded, 1>2 Completed]"},
	} {
		if step.follow == nil {
			r.Complete(now)
		} else {
			r.Follow(step.follow, now)
		}
		if got := describe(r); got != step.want {
			t.Fatalf("%s:\n got %s\nwant %s", step.name, got, step.want)
		}
		for _, entry := range r.History {
			if (entry.EndTime == nil) != (entry.Result == v1.HopUnfinished) {
				t.Errorf("%s: %s is %s and has the end %v", step.name, entry.Version, entry.Result, entry.EndTime)
			}
		}
	}
}

func updatingNodes() *record.Record {
	r := &record.Record{Current: "2.14.0"}
	r.Follow(hops("2.15.0"), now)
	r.Stages[0].State, r.Stages[1].State, r.Stages[2].State = v1.StageCompleted, v1.StageSkipped, v1.StageCompleted
	r.Prepared, r.Nodes = true, &v1.NodeCounts{Total: 3}
	return r
}

func TestUpdatingNodes(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*record.Record)
		want   bool
	}{
		"in the Kubernetes stage": {func(*record.Record) {}, true},
		"after it has failed":     {func(r *record.Record) { r.Stages[3].State = v1.StageFailed }, true},
		"not prepared":            {func(r *record.Record) { r.Prepared = false }, false},
		"in the next stage":       {func(r *record.Record) { r.Stages[3].State = v1.StageCompleted }, false},
		"stopped":                 {func(r *record.Record) { r.Stopped = true }, false},
		"asked for again":         {func(r *record.Record) { r.Stopped = true; r.Follow(hops("2.15.0"), now) }, true},
		"after the hop":           {func(r *record.Record) { r.Complete(now) }, false},
	} {
		r := updatingNodes()
		tt.change(r)
		if got := r.UpdatingNodes(v1.StepPending); got != tt.want {
			t.Errorf("%s: UpdatingNodes() = %t", name, got)
		}
	}
}

func TestAStoppedHopLetsAHostFinish(t *testing.T) {
	r := updatingNodes()
	r.Stopped = true
	for step, want := range map[v1.Step]bool{v1.StepSavingSnapshot: false, v1.StepDraining: false, v1.StepUpdatingKubelet: true, v1.StepVerifyingControlPlane: true} {
		if r.UpdatingNodes(step) != want {
			t.Errorf("UpdatingNodes(%s) = %t", step, !want)
		}
	}
}

func TestAHopInheritsNoProgress(t *testing.T) {
	r := updatingNodes()
	r.Follow(hops("2.15.1"), now)
	if stage := r.Stage(); len(r.Stages) != 5 || stage.Name != v1.StageUpdater || stage.State != v1.StageNotStarted || r.Prepared || r.Nodes != nil {
		t.Errorf("got stages %v, prepared %t and nodes %v", r.Stages, r.Prepared, r.Nodes)
	}
}

func TestHistoryFitsTheStatus(t *testing.T) {
	r := &record.Record{Current: "0"}
	for i := range 60 {
		r.Follow(hops(fmt.Sprint(i+1)), now)
		r.Complete(now)
	}
	if len(r.History) != 50 || r.History[0].Version != "60" {
		t.Errorf("got %d entries from %s down, want 50 from 60", len(r.History), r.History[0].Version)
	}
}
