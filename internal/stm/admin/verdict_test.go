package admin

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func TestABlockedStartIsTakenBack(t *testing.T) {
	type spec = v1.ShturvalUpdateSpec
	start := Start{Version: "2.15.0", Waive: Waivers{v1.CheckDrains, v1.CheckDiskSpace}, Again: true}
	earlier := []v1.Waiver{{Check: v1.CheckDrains, Version: "2.15.0"}}
	for name, tt := range map[string]struct {
		before, want spec
		target       string
		meanwhile    func(*spec)
	}{
		"nothing was asked":            {},
		"the installed version":        {before: spec{Version: "v2.14.0"}, want: spec{Version: "v2.14.0"}},
		"an earlier waiver":            {before: spec{Waive: earlier}, want: spec{Waive: earlier}},
		"an earlier request":           {before: spec{Version: "2.14.2"}, target: "2.14.2", want: spec{Version: "2.14.2"}},
		"the same request":             {before: spec{Version: "2.15.0"}, target: "2.15.0", want: spec{Version: "2.15.0"}},
		"one that was cancelled":       {before: spec{Version: "2.15.0", CancelVersion: "2.15.0"}, want: spec{Version: "2.15.0", CancelVersion: "2.15.0"}},
		"one before the latest cancel": {before: spec{Version: "2.14.2", CancelVersion: "2.14.1"}, want: spec{CancelVersion: "2.14.1"}},
		"one that a schedule passed":   {before: spec{Version: "2.13.0"}},
		"somebody has asked since":     {meanwhile: func(s *spec) { s.Version = "2.16.0" }, want: spec{Version: "2.16.0"}},
		"somebody has paused since":    {meanwhile: func(s *spec) { s.Paused = true }, want: spec{Paused: true}},
	} {
		before := &v1.ShturvalUpdate{Spec: tt.before, Status: v1.ShturvalUpdateStatus{CurrentVersion: "2.14.0", Floor: "2.14.0"}}
		if tt.target != "" {
			before.Status.Target = &v1.Target{Version: tt.target}
		}
		u := before.DeepCopy()
		if start.apply(u); tt.meanwhile != nil {
			tt.meanwhile(&u.Spec)
		}
		if start.takeBack(before)(u); !equality.Semantic.DeepEqual(u.Spec, tt.want) {
			t.Errorf("%s: the spec is %+v, want %+v", name, u.Spec, tt.want)
		}
	}
}

func TestARequestIsUndecidedUntilItsChecksHaveEnded(t *testing.T) {
	for name, tt := range map[string]struct {
		reason, version, floor string
		want                   bool
	}{
		"the checks run":                       {v1.ReasonChecking, "2.15.0", "2.14.0", true},
		"earlier work goes on":                 {v1.ReasonWaiting, "2.15.0", "2.14.0", true},
		"updater 0.1.0 tries the pulls":        {v1.ReasonProgressing, "2.15.0", "2.14.0", true},
		"the hop has begun":                    {v1.ReasonProgressing, "2.15.0", "2.15.0", false},
		"an outdated node of the same version": {v1.ReasonProgressing, "2.14.0", "2.14.0", false},
	} {
		u := &v1.ShturvalUpdate{Spec: v1.ShturvalUpdateSpec{Version: tt.version}, Status: v1.ShturvalUpdateStatus{CurrentVersion: "2.14.0", Floor: tt.floor}}
		report.Working(tt.reason, "").Set(&u.Status.Conditions, 1, metav1.Now())
		if got := undecided(u); got != tt.want {
			t.Errorf("%s: undecided() = %t", name, got)
		}
	}
}
