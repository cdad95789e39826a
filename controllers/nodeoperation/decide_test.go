package nodeoperation

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

func TestDecide(t *testing.T) {
	const pending, draining, drained, checking = v1.StepPending, v1.StepDraining, v1.StepDrained, v1.StepVerifyingKubelet
	var (
		fresh = func(s *snapshot) { s.results = results{} }
		read  = func(s *snapshot) { s.workloads = &workload.Snapshot{} }
		noted = func(s *snapshot) {
			s.note = &v1.WorkloadNote{Items: []v1.NotedWorkload{{Kind: "StatefulSet", Name: "db"}}}
		}
		noSoak   = func(s *snapshot) { s.soak = 0 }
		gone     = func(s *snapshot) { s.gone = true }
		cordoned = func(s *snapshot) { s.rollout.Nodes[1].Cordoned = true }
		to       = func(reason v1.OperationReason) func(*snapshot) { return func(s *snapshot) { s.reason = reason } }
		givenUp  = func(s *snapshot) {
			s.reason, s.request = v1.OperationReplace, &operation.Request{Step: v1.StepDeletingMachine, Machine: &v1.ReplacedMachine{}}
		}
	)
	for _, tt := range []struct {
		name string
		s    snapshot
		need need
		step v1.Step
		// cached is true if the decision may stand on a cache.
		cached bool
	}{
		{"a place is asked for", at(pending, fresh), admission, "", false},
		{"but not ahead of the control plane", at(pending, fresh, controlPlaneOn(old)), nothing, pending, true},
		{"there is none", at(pending, rival), nothing, pending, true},
		{"the workloads are noted before the drain", at(pending), workloadsBefore, "", false},
		{"the drain begins", at(pending, read), nothing, draining, false},
		{"and makes a pass", at(draining, noted, fresh), drainPass, "", false},
		{"it waits", at(draining, noted, blocked), nothing, draining, true},
		{"it stalls", at(draining, noted, blocked, after(time.Hour)), nothing, draining, false},
		{"no update wants the node", at(draining, fresh, func(s *snapshot) { s.idle = true }), nothing, draining, true},
		{"a host pod starts", at(v1.StepUpdatingKubelet), nothing, v1.StepUpdatingKubelet, false},
		{"and runs", at(v1.StepUpdatingKubelet, pod(nodepod.Running, "")), nothing, v1.StepUpdatingKubelet, true},
		{"a soak", at(checking, updated), nothing, checking, true},
		{"its end", at(checking, updated, noSoak), nothing, v1.StepCompleted, false},
		{"with workloads", at(checking, updated, noSoak, noted), workloadsAfter, "", false},
		{"a node that leaves still owes them", at(draining, noted, gone), workloadsAfter, "", false},
		{"unless a repair follows its machine", at(draining, noted, gone, to(v1.OperationRepair)), nothing, v1.StepCompleted, false},
		{"an uncordon calls maintenance off", at(draining, fresh, to(v1.OperationMaintenance), func(s *snapshot) { s.cordoned = true }), nothing, v1.StepCompleted, false},
		{"a drained node is given up", at(drained, noted, givenUp, cordoned), nothing, v1.StepDeletingMachine, false},
		{"but not one that is back in service", at(drained, noted, givenUp), nothing, draining, false},
	} {
		if d := decide(tt.s); d.needs != tt.need || d.step != tt.step || d.waits(tt.s) != tt.cached || (d.machine != nil) != tt.step.RemovesMachine() {
			t.Errorf("%s: decide() = %+v, and it waits: %t", tt.name, d, d.waits(tt.s))
		}
	}
}

func TestAnErrorLiftsNoStall(t *testing.T) {
	stall, away := report.Stalled(v1.ReasonWorkloadsNotBack, "db is not back"), errors.New("no answer")
	kept := report.Stalled(v1.ReasonWorkloadsNotBack, "db is not back (it cannot be checked again: no answer)")
	for _, tt := range []struct {
		before report.Outcome
		err    error
		want   report.Outcome
	}{
		{stall, away, kept},
		{kept, away, kept},
		{stall, &report.Problem{Reason: "Other", Message: "fix it"}, report.Stalled("Other", "fix it")},
		{report.Working(v1.ReasonWaiting, "db"), away, report.Working(v1.ReasonRetrying, "no answer")},
	} {
		if got := afterError(tt.before, tt.err); got != tt.want {
			t.Errorf("afterError(%+v, %v) = %+v", tt.before, tt.err, got)
		}
	}
}

func TestAPauseCountsBeforeItIsOnRecord(t *testing.T) {
	rec := &record.Record{Current: "2.14.0"}
	rec.Follow([]v1.Hop{{Version: "2.15.0"}}, metav1.NewTime(began))
	rec.Prepared, rec.Stages = true, []v1.Stage{{Name: v1.StageKubernetes, State: v1.StageRunning}}
	for step, finishes := range map[v1.Step]bool{v1.StepPending: false, v1.StepDraining: false, v1.StepUpdatingKubelet: true} {
		for _, paused := range []bool{false, true} {
			if _, wanted := new(at(step)).target(rec, paused); wanted != (finishes || !paused) {
				t.Errorf("in step %s, with paused = %t, the node is wanted: %t", step, paused, wanted)
			}
		}
	}
}
