package nodeoperation

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestAwaitWorkloads(t *testing.T) {
	const checking, awaiting = v1.StepVerifyingKubelet, v1.StepAwaitingWorkloads
	left := &v1.WorkloadNote{Items: []v1.NotedWorkload{{Kind: "StatefulSet", Namespace: "shop", Name: "db", WaitingFor: "pod db-0: it has no node"}}}
	maintenance := func(s *snapshot) { s.reason = v1.OperationMaintenance }
	byHand := func(s *snapshot) { s.rollout.Nodes[1].Cordoned = true }
	for _, tt := range []struct {
		name                 string
		s                    snapshot
		cordoned, keepCordon bool
		returns, stalled     bool
		words                string
	}{
		{"the node returns first", at(checking), true, false, true, false, "Node worker waits for StatefulSet shop/db: pod db-0: it has no node"},
		{"the wait has its own deadline", at(checking, after(time.Hour)), true, false, true, false, ""},
		{"an agent keeps the cordon", at(checking), true, true, false, false, ""},
		{"until it is back", at(awaiting), true, false, true, false, ""},
		{"but not against a person", at(v1.StepDrained, maintenance), true, true, true, false, ""},
		{"a control plane's pods are removed", at(v1.StepVerifyingControlPlane), false, true, true, false, ""},
		{"the soak adds to the timeout", at(awaiting, after(30*time.Minute)), false, false, false, false, ""},
		{"too late", at(awaiting, after(31*time.Minute)), false, false, false, true, "db-0: it has no node. The work goes on once that is back; to go on without it: kubectl"},
		{"an administrator's cordon", at(awaiting, after(time.Hour), byHand), false, false, false, true, "kubectl uncordon worker"},
	} {
		d := tt.s.awaitWorkloads(left, tt.cordoned, tt.keepCordon)
		if d.step != awaiting || d.backInService != tt.returns || (d.outcome.Reason == v1.ReasonWorkloadsNotBack) != tt.stalled || !strings.Contains(d.outcome.Message, tt.words) {
			t.Errorf("%s: the decision is %+v", tt.name, d)
		}
	}
}
