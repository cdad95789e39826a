package repair

import (
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestARepairThatIsOverLeavesItsOperationToWaitForTheWorkloads(t *testing.T) {
	for step, ends := range map[v1.Step]int{v1.StepAwaitingReplacement: 1, v1.StepAwaitingWorkloads: 0} {
		w := newWard(3)
		w.work(0, v1.OperationRepair, step, time.Minute)
		w.Operations[0].Name, w.Operations[0].Spec.NodeUID = "gone", "gone"
		if got := len(w.next().End); got != ends {
			t.Errorf("in %s, %d operations end", step, got)
		}
	}
}
