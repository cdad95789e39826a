package fleet

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func TestWhatAStatusMeansOnTheWayFrom1To2(t *testing.T) {
	type update = v1.ShturvalUpdate
	heading := func(target string, phase v1.Phase, more ...func(*update)) func(*update) {
		return func(u *update) {
			u.Status.Target, u.Status.Phase = &v1.Target{Version: target}, phase
			for _, edit := range more {
				edit(u)
			}
		}
	}
	retrying := func(u *update) { report.Working(v1.ReasonRetrying, "").Set(&u.Status.Conditions, 0, metav1.Now()) }
	cancelled := func(version string) func(*update) {
		return func(u *update) { u.Spec.CancelVersion, u.Status.Phase = version, v1.PhaseCancelled }
	}
	tests := []struct {
		name string
		edit func(*update)
		// found is before the rollout touches the cluster, started after it has asked, and joined where it only follows.
		found, started, joined State
	}{
		{"idle", func(*update) {}, NotStarted, Cancelled, NotStarted},
		{"there", func(u *update) { u.Status.CurrentVersion = "2.0.0" }, Done, Done, Done},
		{"past, and paused", func(u *update) { u.Status.CurrentVersion, u.Spec.Paused = "2.0.1", true }, Done, Done, Done},
		{"no version", func(u *update) { u.Status.CurrentVersion = "" }, Unreachable, Unreachable, Unreachable},
		{"paused at rest", func(u *update) { u.Spec.Paused = true }, Paused, Paused, Paused},
		{"running", heading("2.0.0", v1.PhaseUpdating), Updating, Updating, Updating},
		{"running to an earlier one", heading("1.5.0", v1.PhaseUpdating), Updating, Updating, Updating},
		{"running to a later one", heading("3.0.0", v1.PhaseUpdating), Updating, Updating, Updating},
		{"an old status", heading("2.0.0", v1.PhaseBlocked, func(u *update) { u.Generation++ }), Updating, Updating, Updating},
		{"outlasting an error", heading("2.0.0", v1.PhaseIdle, retrying), Updating, Updating, Updating},
		{"blocked", heading("2.0.0", v1.PhaseBlocked), NotStarted, Blocked, Blocked},
		{"failed", heading("2.0.0", v1.PhaseFailed), FailedBefore, Failed, Failed},
		{"failed, and outlasting an error", heading("2.0.0", v1.PhaseFailed, retrying), FailedBefore, Failed, Failed},
		{"failed on an earlier one, which this may fix", heading("1.5.0", v1.PhaseFailed), NotStarted, Failed, Failed},
		{"failed on a later one", heading("3.0.0", v1.PhaseFailed), Refused, Failed, Failed},
		{"left halfway to a later one", func(u *update) { u.Status.Floor, u.Status.Phase = "3.0.0", v1.PhaseCancelled }, Refused, Refused, Refused},
		{"waiting for a window", heading("2.0.0", v1.PhasePaused), NotStarted, Cancelled, NotStarted},
		{"cancelled", cancelled("v2.0.0"), Cancelled, Cancelled, Cancelled},
		{"abandoned", func(u *update) { u.Status.Cancelled = []string{"2.0.0"} }, Cancelled, Cancelled, Cancelled},
		{"an earlier one cancelled", cancelled("1.5.0"), NotStarted, Cancelled, Cancelled},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			u := on("a", "1.0.0").Update
			tt.edit(u)
			found, _ := judge(u, "2.0.0")
			started, _ := conclude(u, "2.0.0", true)
			joined, _ := conclude(u, "2.0.0", false)
			if got, want := [3]State{found, started, joined}, [3]State{tt.found, tt.started, tt.joined}; got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
