package manager

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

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

func TestAnObjectThatIsMadeAnewIsAChange(t *testing.T) {
	for name, tt := range map[string]struct {
		predicate.Predicate
		before client.Object
	}{
		"SpecChanged":   {SpecChanged, &v1.ShturvalNodeOperation{}},
		"StepChanged":   {StepChanged, &v1.ShturvalNodeOperation{}},
		"UpdateChanged": {UpdateChanged, &v1.ShturvalUpdate{}},
		"PoolChanged":   {PoolChanged, &v1.ShturvalNodePool{}},
		"NodeChanged":   {NodeChanged, &corev1.Node{}},
	} {
		after := tt.before.DeepCopyObject().(client.Object)
		same := tt.Update(event.UpdateEvent{ObjectOld: tt.before, ObjectNew: after})
		if after.SetUID("second"); same || !tt.Update(event.UpdateEvent{ObjectOld: tt.before, ObjectNew: after}) {
			t.Errorf("%s lets the same object through: %t, or not a new one", name, same)
		}
	}
}
