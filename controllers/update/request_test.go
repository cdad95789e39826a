package update

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func TestClassify(t *testing.T) {
	onTheWay := func() *record.Record {
		r := &record.Record{Current: "2.9.0"}
		r.Follow([]v1.Hop{{Version: "2.10.0", Digest: "a"}, {Version: "2.11.0", Digest: "b"}}, metav1.NewTime(noon))
		return r
	}
	idle, candidate := &record.Record{Current: "2.10.0"}, &record.Record{Current: "2.10.0-rc.2"}
	halfway, stopped, between := onTheWay(), onTheWay(), onTheWay()
	stopped.Stopped = true
	between.Complete(metav1.NewTime(noon))
	for _, tt := range []struct {
		name, version string
		rec           *record.Record
		action        action
		// want is the target, or the reason to stand still.
		want string
	}{
		{"nothing asked", "", idle, standStill, v1.ReasonUpToDate},
		{"the installed version", "v2.10.0", idle, standStill, v1.ReasonUpToDate},
		{"a newer version", "v2.11.0", idle, planRoute, "2.11.0"},
		{"older, though later as text", "2.9.0", idle, standStill, v1.ReasonDowngradeRefused},
		{"an older prerelease, which CEL lets pass", "2.10.0-rc.1", candidate, standStill, v1.ReasonDowngradeRefused},
		{"no version, which CEL lets pass", "2.11.0-01", idle, standStill, v1.ReasonTargetUnknown},
		{"the pinned target", "v2.11.0", halfway, runHop, "2.11.0"},
		{"a nearer target", "2.10.0", halfway, planRoute, "2.10.0"},
		{"back to the installed version", "2.9.0", halfway, standStill, v1.ReasonDowngradeRefused},
		{"no longer asked", "", halfway, standStill, v1.ReasonUpdateUnfinished},
		{"asked again", "2.11.0", stopped, planRoute, "2.11.0"},
		{"each hop is checked anew", "2.11.0", between, planRoute, "2.11.0"},
		{"called off between hops", "", between, standStill, v1.ReasonUpToDate},
		{"a damaged record", "2.11.0", &record.Record{Current: "2.10"}, standStill, v1.ReasonInstalledVersionUnknown},
	} {
		got := desiredState{update: &v1.ShturvalUpdate{Spec: v1.ShturvalUpdateSpec{Version: tt.version}}, record: tt.rec}.classify()
		isBlocked := tt.action == standStill && tt.want != v1.ReasonUpToDate
		if got.action != tt.action || got.target.Version+got.state.Reason != tt.want || (got.state.phase == v1.PhaseBlocked) != isBlocked {
			t.Errorf("%s: classify(%q) = %+v, want action %d and %s", tt.name, tt.version, got, tt.action, tt.want)
		}
	}
}

func TestCheckPins(t *testing.T) {
	pinned := []v1.Hop{{Version: "2.14.0", Digest: "sha256:a"}, {Version: "2.15.0", Digest: "sha256:b"}}
	if err := checkPins(pinned, []v1.Hop{pinned[1], {Version: "2.15.1", Digest: "sha256:c"}}); err != nil {
		t.Errorf("a longer route is refused: %v", err)
	}
	err := checkPins(pinned, []v1.Hop{pinned[0], {Version: "2.15.0", Digest: "sha256:c"}})
	p, ok := errors.AsType[*report.Problem](err)
	if !ok || p.Reason != v1.ReasonContentMismatch || !strings.Contains(p.Message, "2.15.0 was sha256:b") || !strings.Contains(p.Message, "sha256:c") {
		t.Errorf("a release that was built anew: got error %v", err)
	}
}
