package cycle

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func TestANodeKeepsItsPlaceUntilItsWorkloadsAreBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawTrial(t)
		r.noting, r.workloadsAway = true, true
		r.ask("new", r.surge, r.unavailable)
		r.jumble()
		r.hold = false
		rounds := func() {
			for range 20 {
				r.reconcileCycle(allWrites)
				r.reconcileOperations()
				r.settle()
			}
		}
		rounds()
		// A further node may be waiting for a place.
		r.Operations = slices.DeleteFunc(r.Operations, func(op v1.ShturvalNodeOperation) bool { return !op.Status.Step.Admitted() })
		if lost := r.size - r.oldNodes(); lost == 0 || lost > r.surge+r.unavailable || lost != len(r.Operations) || !strings.HasPrefix(r.status().WaitingFor, "the workloads") {
			t.Fatalf("%d nodes are gone, with %s, in %+v", lost, r.state(), r.status())
		}
		var successors []string
		for _, op := range r.Operations {
			if successor := op.Status.Machine.Successor; successor == "" || slices.Contains(successors, successor) {
				t.Fatalf("%s has the successor %q, after %v", op.Name, successor, successors)
			}
			successors = append(successors, op.Status.Machine.Successor)
		}

		report.Stalled(v1.ReasonWorkloadsNotBack, "db is away").Set(&r.Operations[0].Status.Conditions, 0, metav1.NewTime(r.now))
		r.Operations = r.Operations[:1]
		before := r.oldNodes()
		rounds()
		if o := Outcome(&r.Pools[0], r.now); !o.IsStalled() || o.Reason != v1.ReasonWorkloadsNotBack || !strings.Contains(o.Message, "db is away") || r.oldNodes() != before {
			t.Fatalf("the outcome is %+v, and %d more nodes are gone", o, before-r.oldNodes())
		}

		r.workloadsAway = false
		r.finish(v1.CycleCompleted)
		r.wantState("new", "RollingUpdate")
	})
}
