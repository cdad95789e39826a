package isolation

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestATurnOutlastsARolloutThatIsStopped(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*snapshot)
		idle   bool
	}{
		"at rest":            {func(*snapshot) {}, true},
		"an operation":       {func(s *snapshot) { s.operations.Items = make([]v1.ShturvalNodeOperation, 1) }, false},
		"a hop is paused":    {func(s *snapshot) { s.updates.Items[0].Status.Floor = "2.15.0" }, false},
		"a node is outdated": {func(s *snapshot) { s.updates.Items[0].Status.LateNodes = &v1.LateNodes{Count: 1} }, false},
		"a failed cycle is no longer asked for": {func(s *snapshot) {
			s.pools.Items[0].Status.Cycle = &v1.CycleStatus{EndTime: &metav1.Time{}, State: v1.CycleFailed, Owner: "a"}
		}, true},
		"a cycle has failed": {func(s *snapshot) {
			s.pools.Items[0].Spec.Cycle = &v1.CycleRequest{}
			s.pools.Items[0].Status.Cycle = &v1.CycleStatus{EndTime: &metav1.Time{}, State: v1.CycleFailed, Owner: "a"}
		}, false},
		"a cycle was refused": {func(s *snapshot) {
			s.pools.Items[0].Spec.Cycle = &v1.CycleRequest{}
			s.pools.Items[0].Status.Cycle = &v1.CycleStatus{EndTime: &metav1.Time{}, State: v1.CycleFailed}
		}, true},
		"a cycle is complete": {func(s *snapshot) {
			s.pools.Items[0].Status.Cycle = &v1.CycleStatus{EndTime: &metav1.Time{}, State: v1.CycleCompleted}
		}, true},
	} {
		var s snapshot
		s.updates.Items = []v1.ShturvalUpdate{{Status: v1.ShturvalUpdateStatus{CurrentVersion: "2.14.0", Floor: "2.14.0"}}}
		s.pools.Items = make([]v1.ShturvalNodePool, 1)
		if tt.change(&s); s.idle() != tt.idle {
			t.Errorf("%s: idle() = %t", name, s.idle())
		}
	}
}
