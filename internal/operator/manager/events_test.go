package manager

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/event"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestOperationsHearOfAHaltButNotOfProgress(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*v1.ShturvalUpdate)
		want   bool
	}{
		"an edit":          {func(u *v1.ShturvalUpdate) { u.Generation++ }, true},
		"a closing window": {func(u *v1.ShturvalUpdate) { u.Status.Phase = v1.PhasePaused }, true},
		"one more node":    {func(u *v1.ShturvalUpdate) { u.Status.Nodes = &v1.NodeCounts{Updated: 1} }, false},
	} {
		before := &v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{Phase: v1.PhaseUpdating}}
		after := before.DeepCopy()
		tc.change(after)
		if got := UpdateChanged.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}); got != tc.want {
			t.Errorf("%s gets through: %t", name, got)
		}
	}
}
