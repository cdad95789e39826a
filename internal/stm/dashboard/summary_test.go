package dashboard

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestNoUpdatesIsSaidOnlyWhenItIsTrue(t *testing.T) {
	u := &v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{CurrentVersion: "2.14.0"}}
	for want, change := range map[string]func(*v1.ShturvalUpdateChannel){
		"No Updates":   func(*v1.ShturvalUpdateChannel) {},
		"Polling":      func(ch *v1.ShturvalUpdateChannel) { ch.Generation++ },
		"Poll overdue": func(ch *v1.ShturvalUpdateChannel) { ch.Status.NextSyncTime.Time = time.Now().Add(-time.Hour) },
		"Suspended": func(ch *v1.ShturvalUpdateChannel) {
			ch.Spec.Suspend = true
			report.Ready(v1.ReasonSuspended, "").Set(&ch.Status.Conditions, 0, metav1.Now())
		},
		"ReleaseMissing": func(ch *v1.ShturvalUpdateChannel) {
			report.Stalled(v1.ReasonReleaseMissing, "").Set(&ch.Status.Conditions, 0, metav1.Now())
		},
	} {
		ch := &v1.ShturvalUpdateChannel{Status: v1.ShturvalUpdateChannelStatus{InstalledVersion: "2.14.0", LastSyncTime: new(metav1.Now()), NextSyncTime: new(metav1.Now())}}
		report.Ready(v1.ReasonUpToDate, "").Set(&ch.Status.Conditions, 0, metav1.Now())
		if change(ch); offer(u, snapshot[*v1.ShturvalUpdateChannel]{items: []*v1.ShturvalUpdateChannel{ch}, loaded: true}).Text != want {
			t.Errorf("%+v is not shown as %q", ch.Status, want)
		}
	}
}

func TestOnlyAnUpdateExcusesAnAbsence(t *testing.T) {
	for _, tt := range []struct {
		phase  v1.Phase
		absent time.Duration
		want   string
	}{
		{v1.PhaseUpdating, 2 * time.Minute, "Reconnecting, tried again in 500ms"},
		{v1.PhaseUpdating, 5 * time.Minute, "Unreachable, tried again in 30s"},
		{v1.PhaseIdle, 10 * time.Second, "Unreachable, tried again in 5s"},
	} {
		at, err := &site{}, errors.New("connection refused")
		at.update.items = map[string]*v1.ShturvalUpdate{"": {Status: v1.ShturvalUpdateStatus{Phase: tt.phase}}}
		at.update.err, at.update.failing = err, time.Now().Add(-tt.absent)
		if got := fmt.Sprintf("%s, tried again in %s", trouble(nil, at.server.snapshot(), at.update.snapshot()).Text, at.retryAfter(err, tt.absent)); got != tt.want {
			t.Errorf("%s for %s: %s, want %s", tt.phase, tt.absent, got, tt.want)
		}
	}
}

func TestALargeMapIsDrawnWithItsRoute(t *testing.T) {
	versions := &versionmap.Map{}
	for i := range 200 {
		versions.Releases = append(versions.Releases, versionmap.Release{Version: fmt.Sprintf("2.%d.%d", i/50, i%50), From: fmt.Sprintf(">=2.%d.0", max(0, i/50-1))})
	}
	g := draw(versions, "2.0.7", []string{"2.1.49", "2.2.49", "2.3.49"})
	marked := slices.DeleteFunc(slices.Clone(g.Releases), func(r graphRelease) bool { return r.Mark == "" })
	route := slices.DeleteFunc(g.Hops, func(h graphHop) bool { return !h.OnRoute })
	if len(g.Releases) != 11 || g.Hidden != 189 || len(marked) != 4 || len(route) != 3 {
		t.Errorf("%d releases are drawn and %d hidden, %d are marked, and %d hops are on the route", len(g.Releases), g.Hidden, len(marked), len(route))
	}
}
