package compatibility

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/operator/status"
)

// testOwners writes to the statuses that roundTrip has stored, all under one manager, as the release did.
func (c cluster) testOwners(t *testing.T) {
	u, pool := &v1.ShturvalUpdate{}, &v1.ShturvalNodePool{}
	decode(t, "update.yaml", u)
	decode(t, "pool-in-cycle.yaml", pool)
	ok(t, errors.Join(c.Get(t.Context(), client.ObjectKeyFromObject(u), u), c.Get(t.Context(), client.ObjectKeyFromObject(pool), pool)))
	templates := metav1.Condition{Type: v1.ConditionTemplatesOutdated, Status: metav1.ConditionTrue, Reason: v1.ReasonUpdatedInPlace, LastTransitionTime: u.CreationTimestamp}
	meta.SetStatusCondition(&u.Status.Conditions, templates)
	ok(t, c.Status().Update(t.Context(), u))

	// Each writer has an idea of the others' fields that is wrong, as after a stale read.
	write := func(owner status.Owner, own, stale func(*v1.ShturvalUpdateStatus)) {
		t.Helper()
		own(&u.Status)
		want := u.Status.DeepCopy()
		stale(&u.Status)
		if ok(t, owner.Apply(t.Context(), c, u)); !equality.Semantic.DeepEqual(&u.Status, want) {
			t.Fatalf("after %v, the status differs: %s", owner, diff.Diff(want, &u.Status))
		}
	}
	withoutTemplates := func(s *v1.ShturvalUpdateStatus) { meta.RemoveStatusCondition(&s.Conditions, templates.Type) }
	write(status.Health, func(s *v1.ShturvalUpdateStatus) { s.Health.Failed = []string{"Nodes"} }, func(s *v1.ShturvalUpdateStatus) { s.Phase, s.Conditions = "", nil })
	write(status.Update, func(s *v1.ShturvalUpdateStatus) { s.Target.StartTime, s.Nodes, s.Cancelled = nil, nil, nil }, func(s *v1.ShturvalUpdateStatus) {
		s.Health = nil
		withoutTemplates(s)
	})
	write(status.Update, func(s *v1.ShturvalUpdateStatus) { s.Target = nil }, withoutTemplates)
	write(status.Repair, withoutTemplates, func(s *v1.ShturvalUpdateStatus) { s.Conditions = nil })

	want := pool.Status.DeepCopy()
	want.Cycle = &v1.CycleStatus{State: v1.CycleRunning, StartTime: pool.CreationTimestamp}
	pool.Status = v1.ShturvalNodePoolStatus{Cycle: want.Cycle.DeepCopy()}
	if ok(t, status.Cycle.Apply(t.Context(), c, pool)); !equality.Semantic.DeepEqual(&pool.Status, want) {
		t.Errorf("a new cycle keeps something of the former, or has changed more: %s", diff.Diff(want, &pool.Status))
	}
}
