package admin

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

func TestWhatOutdatesAPlan(t *testing.T) {
	type plan = preflight.Plan
	shown := func() *plan {
		return &plan{
			Target: preflight.Version{Version: "2.15.0"}, Pools: []preflight.Pool{{Name: "web", Nodes: 3, MaxUnavailable: 1}},
			Route: []preflight.Hop{{
				Version: "2.15.0", Digest: "sha256:1", Kubernetes: &preflight.KubernetesChange{To: "1.34.3", Kubelets: []string{"a"}},
				Services: []helm.Change{{Release: "web/web", From: "1.0.0", To: "2.0.0"}},
			}},
			Checks: []v1.Check{
				{Name: v1.CheckDrains, Result: v1.CheckWaived, Problems: []v1.Problem{{Reason: v1.ReasonBudgetExhausted, Object: "Pod shop/db-0"}}, Notes: []v1.Problem{{Reason: v1.ReasonLocalData, Object: "Pod shop/job-1"}}},
				{Name: v1.CheckNodesPull, Result: v1.CheckPassed}, {Name: v1.CheckDiskSpace, Result: v1.CheckPassed},
			},
		}
	}
	unknown := []v1.Problem{{Reason: v1.ReasonCheckUnknown}}
	for name, tt := range map[string]struct {
		change func(*plan)
		news   string
	}{
		"a node joins":              {func(p *plan) { p.Pools[0].Nodes, p.Route[0].Kubernetes.Kubelets = 4, []string{"a", "b"} }, ""},
		"a problem is fixed":        {func(p *plan) { p.Checks[0] = v1.Check{Name: v1.CheckDrains, Result: v1.CheckPassed} }, ""},
		"a note names another pod":  {func(p *plan) { p.Checks[0].Notes[0].Object = "Pod shop/job-2" }, ""},
		"the pulls are not tried":   {func(p *plan) { p.Checks[1].Problems = unknown }, ""},
		"another check cannot look": {func(p *plan) { p.Checks[2].Problems = unknown }, "DiskSpace cannot look"},
		"the waiver is gone":        {func(p *plan) { p.Checks[0].Result = v1.CheckFailed }, "Drains fails"},
		"the waiver would hide more": {func(p *plan) {
			p.Checks[0].Problems = append(p.Checks[0].Problems, v1.Problem{Reason: v1.ReasonBudgetExhausted, Object: "Pod shop/queue-0"})
		}, "shop/queue-0"},
		"a new kind of note":      {func(p *plan) { p.Checks[2].Notes = []v1.Problem{{Reason: v1.ReasonDiskSpaceLow}} }, "notes DiskSpaceLow"},
		"the release is replaced": {func(p *plan) { p.Route[0].Digest = "sha256:2" }, "sha256:2"},
		"the route has a new hop": {func(p *plan) { p.Route = append([]preflight.Hop{{Version: "2.14.2"}}, p.Route...) }, "is 2.14.2, 2.15.0"},
		"a service has changed":   {func(p *plan) { p.Route[0].Services[0].From = "3.0.0" }, "web/web: 3.0.0 2.0.0"},
		"a pool goes faster":      {func(p *plan) { p.Pools[0].MaxUnavailable = 3 }, "3 at a time"},
	} {
		present := shown()
		tt.change(present)
		err := Unseal(planTerms(shown()).Seal()).Covers(planTerms(present))
		if (err == nil) != (tt.news == "") || err != nil && !strings.Contains(err.Error(), tt.news) {
			t.Errorf("%s: got %v, want %q", name, err, tt.news)
		}
	}
}

func TestAResumeThatWouldDrainOutdatedNodesSaysSo(t *testing.T) {
	at := Timetable{Snapshot: schedule.Snapshot{Update: &v1.ShturvalUpdate{}, Now: time.Now()}}
	at.Update.Spec.Paused, at.Update.Status.LateNodes = true, &v1.LateNodes{Count: 1}
	shown := Unseal(at.ResumeTerms().Seal())
	at.Schedules = append(at.Schedules, *NewSchedule("always", v1.ShturvalUpdateScheduleSpec{Schedule: "* * * * *", TimeZone: "UTC", WindowDuration: &metav1.Duration{Duration: time.Hour}}))
	if err := shown.Covers(at.ResumeTerms()); err == nil || !strings.Contains(err.Error(), "outdated nodes") {
		t.Errorf("got %v", err)
	}
}
