package health

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	clocktest "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
)

// site is the little of a cluster that the controller reads itself.
type site struct {
	client.Client
	update  v1.ShturvalUpdate
	channel v1.ShturvalUpdateChannel
	own     appsv1.Deployment
	clock   *clocktest.FakeClock
	events  *events.FakeRecorder
}

func (s *site) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	switch into := object.(type) {
	case *v1.ShturvalUpdate:
		*into = s.update
	case *v1.ShturvalUpdateChannel:
		*into = s.channel
	case *appsv1.Deployment:
		*into = s.own
	}
	return nil
}

func (s *site) Status() client.SubResourceWriter { return siteStatus{site: s} }

func (s *site) Scheme() *runtime.Scheme {
	known := runtime.NewScheme()
	utilruntime.Must(v1.AddToScheme(known))
	return known
}

type siteStatus struct {
	client.SubResourceWriter
	site *site
}

func (s siteStatus) Patch(_ context.Context, object client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	s.site.update.Status.Health = object.(*v1.ShturvalUpdate).Status.Health
	return nil
}

func newSite() (*site, *reconciler) {
	s := &site{clock: clocktest.NewFakeClock(time.Now()), events: events.NewFakeRecorder(100)}
	s.update.Status.Phase, s.channel.Status.LastSyncTime, s.own.Status.AvailableReplicas = v1.PhaseIdle, new(metav1.NewTime(s.clock.Now())), 1
	return s, &reconciler{client: s, events: s.events, clock: s.clock, created: s.clock.Now(), failed: sets.New[v1.CheckName](), check: giving(v1.CheckPassed)}
}

func giving(result v1.CheckResult) func(context.Context, *v1.ShturvalUpdate) health.Report {
	check := v1.Check{Name: health.Nodes, Result: result, Problems: []v1.Problem{{Object: "Node a", Message: "down", Remedy: "fix"}}}
	return func(context.Context, *v1.ShturvalUpdate) health.Report {
		return health.Report{Healthy: result != v1.CheckFailed, Checks: []v1.Check{check}}
	}
}

func (s *site) expect(t *testing.T, r *reconciler, next time.Duration, reasons ...string) {
	t.Helper()
	result, err := r.Reconcile(t.Context(), s.update.DeepCopy())
	var got []string
	for len(s.events.Events) > 0 {
		got = append(got, strings.Join(strings.Fields(<-s.events.Events)[:2], " "))
	}
	if err != nil || result.RequeueAfter != next || !slices.Equal(got, reasons) {
		t.Fatalf("got %q, the next run in %s and the error %v; want %q and %s", got, result.RequeueAfter, err, reasons, next)
	}
}

func TestEventsEveryFifteenMinutes(t *testing.T) {
	s, r := newSite()
	for _, run := range []struct {
		result v1.CheckResult
		want   []string
	}{
		{v1.CheckPassed, []string{"Normal HealthChecksPassed"}},
		{v1.CheckFailed, []string{"Warning HealthCheckFailed"}},
		{v1.CheckFailed, []string{"Warning HealthCheckFailed"}},
		{v1.CheckUnknown, []string{"Normal HealthChecksIncomplete"}},
		{v1.CheckPassed, []string{"Normal HealthCheckRecovered", "Normal HealthChecksPassed"}},
		{v1.CheckPassed, []string{"Normal HealthChecksPassed"}},
	} {
		r.check = giving(run.result)
		s.expect(t, r, 15*time.Minute, run.want...)
	}
}

func TestTurnedOffDuringARun(t *testing.T) {
	s, r := newSite()
	r.check = func(ctx context.Context, u *v1.ShturvalUpdate) health.Report {
		s.update.Spec.AutoRepair.Enabled = new(false)
		return giving(v1.CheckFailed)(ctx, u)
	}
	s.expect(t, r, health.Interval)
	s.expect(t, r, 0)
}

func TestFirstRunWaitsForTheUpdatersOwnStart(t *testing.T) {
	for name, change := range map[string]func(*site){
		"its pod is not Ready":     func(s *site) { s.own.Status.AvailableReplicas = 0 },
		"the latest poll is old":   func(s *site) { s.channel.Status.LastSyncTime.Time = s.clock.Now().Add(-time.Hour) },
		"the update has no status": func(s *site) { s.update.Status.Phase = "" },
	} {
		t.Run(name, func(t *testing.T) {
			s, r := newSite()
			change(s)
			s.expect(t, r, startPoll)
			s.clock.Step(startLimit)
			s.expect(t, r, health.Interval, "Normal HealthChecksPassed")
		})
	}
}

func TestOnlyTheSwitchBringsARun(t *testing.T) {
	on, off := v1.ShturvalUpdateSpec{}, v1.ShturvalUpdateSpec{AutoRepair: v1.AutoRepair{Enabled: new(false)}}
	for _, tt := range []struct {
		before, after v1.ShturvalUpdateSpec
		want          bool
	}{
		{on, off, true},
		{off, on, true},
		{on, v1.ShturvalUpdateSpec{AutoRepair: v1.AutoRepair{Enabled: new(true)}}, false},
		{on, v1.ShturvalUpdateSpec{HealthChecks: v1.HealthChecks{Enabled: new(false)}}, true},
		{on, v1.ShturvalUpdateSpec{AutoRepair: off.AutoRepair, HealthChecks: v1.HealthChecks{Enabled: new(true)}}, false},
		{off, v1.ShturvalUpdateSpec{AutoRepair: on.AutoRepair, HealthChecks: v1.HealthChecks{Enabled: new(false)}}, false},
		{on, v1.ShturvalUpdateSpec{Version: "2.15.0", Paused: true}, false},
	} {
		if got := switched(event.UpdateEvent{ObjectOld: &v1.ShturvalUpdate{Spec: tt.before}, ObjectNew: &v1.ShturvalUpdate{Spec: tt.after}}); got != tt.want {
			t.Errorf("from %+v to %+v: got %t", tt.before, tt.after, got)
		}
	}
}
