package preflight

import (
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

func TestAWorkloadThatIsAwaitedBlocksNoFix(t *testing.T) {
	op := v1.ShturvalNodeOperation{Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationUpdate}}
	op.Status.Step = v1.StepAwaitingWorkloads
	op.Status.Workloads = &v1.WorkloadNote{Items: []v1.NotedWorkload{{Group: "apps", Kind: "StatefulSet", Namespace: "shop", Name: "db"}}}
	for object, want := range map[string]v1.CheckResult{"StatefulSet shop/db": v1.CheckPassed, "StatefulSet shop/queue": v1.CheckFailed} {
		var found report.Findings
		found.Add(v1.CheckDrains, v1.ReasonWouldNotReturn, object, "its first pod is not ready", "fix that")
		if check, _ := excuseAwaited(found, &budget.View{Operations: []v1.ShturvalNodeOperation{op}}).Judge(v1.CheckDrains); check.Result != want {
			t.Errorf("for %s, the check is %+v", object, check)
		}
	}
}
