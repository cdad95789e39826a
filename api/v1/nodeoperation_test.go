package v1_test

import (
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func newOperation() *v1.ShturvalNodeOperation {
	return &v1.ShturvalNodeOperation{
		ObjectMeta: named("worker.example.com"),
		Spec:       v1.ShturvalNodeOperationSpec{NodeName: "worker.example.com", NodeUID: "first", Reason: v1.OperationUpdate},
	}
}

func (s server) testOperation(t *testing.T) {
	noUID, unknownReason := newOperation(), newOperation()
	noUID.Spec.NodeUID, unknownReason.Spec.Reason = "", "Reboot"
	wantRefusal(t, "no UID", s.Create(t.Context(), noUID), "spec.nodeUID")
	wantRefusal(t, "an unknown reason", s.Create(t.Context(), unknownReason), "spec.reason")

	op := newOperation()
	s.create(t, op)
	if op.Status.ObservedGeneration != -1 {
		t.Errorf("observedGeneration = %d, want -1", op.Status.ObservedGeneration)
	}
	wantRefusal(t, "another UID", s.try(t, op, `"nodeUID":"second"`), "is immutable")
	op.Status.Step = "AStepOfALaterUpdater"
	wantRefusal(t, "an unknown step", s.Status().Update(t.Context(), op), "")
}
