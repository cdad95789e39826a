package update

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

// workers is a rollout to 1.34.3 of nodes that are named a, b, c and so on.
func workers(kubelets ...string) kubeadm.Rollout {
	r := kubeadm.Rollout{Cluster: &kubeadm.Cluster{}, Target: version.MustParseSemantic("1.34.3")}
	for i, kubelet := range kubelets {
		r.Nodes = append(r.Nodes, kubeadm.Node{Name: string(rune('a' + i)), Ready: true, Kubelet: version.MustParseSemantic(kubelet)})
	}
	return r
}

func operationOn(node string, step v1.Step, outcome report.Outcome) []v1.ShturvalNodeOperation {
	op := v1.ShturvalNodeOperation{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationUpdate}, Status: v1.ShturvalNodeOperationStatus{Step: step}}
	outcome.Set(&op.Status.Conditions, 1, metav1.NewTime(noon))
	return []v1.ShturvalNodeOperation{op}
}

func TestNextNodeStep(t *testing.T) {
	untouched, halfway, done, down := workers("1.33.4", "1.33.4"), workers("1.34.3", "1.33.4"), workers("1.34.3", "1.34.5"), workers("1.34.3", "1.34.3")
	down.Nodes[1].Ready = false
	controlPlaneFirst := workers("1.33.4", "1.33.4")
	controlPlaneFirst.Nodes[0].ControlPlane = true
	working, stalled := report.Working("Any", "at work"), report.Stalled(v1.ReasonNodeTimedOut, "timed out")
	deleted := operationOn("a", v1.StepUpdatingKubelet, stalled)
	deleted[0].DeletionTimestamp = new(metav1.NewTime(noon))
	for _, tt := range []struct {
		name       string
		rollout    kubeadm.Rollout
		operations []v1.ShturvalNodeOperation
		state      v1.StageState
		words      string
		does       string
	}{
		{"the first node", untouched, nil, v1.StageRunning, "a is next", "start a"},
		{"not answered yet", untouched, operationOn("a", "", report.Outcome{}), v1.StageRunning, "a is next", ""},
		{"a soak holds the next node", halfway, operationOn("a", v1.StepVerifyingKubelet, working), v1.StageRunning, "at work", ""},
		{"a failure holds the next node", halfway, operationOn("a", v1.StepVerifyingKubelet, stalled), v1.StageFailed, "timed out", ""},
		{"a deleted operation undoes its work first", untouched, deleted, v1.StageRunning, "a is next", ""},
		{"the next starts as one completes", halfway, operationOn("a", v1.StepCompleted, working), v1.StageRunning, "b is next", "remove a start b"},
		{"the second node", halfway, nil, v1.StageRunning, "b is next", "start b"},
		{"one waits out of turn", controlPlaneFirst, operationOn("b", v1.StepPending, stalled), v1.StageRunning, "a is next", "remove b start a"},
		{"one waits in turn, too long", untouched, operationOn("a", v1.StepPending, stalled), v1.StageFailed, "timed out", ""},
		{
			"a failure is not hidden", untouched, slices.Concat(operationOn("b", v1.StepDraining, stalled), operationOn("a", v1.StepPending, working)),
			v1.StageFailed, "timed out", "remove a",
		},
		{"the last soak", done, operationOn("b", v1.StepVerifyingKubelet, working), v1.StageRunning, "at work", ""},
		{"the last operation", done, operationOn("b", v1.StepCompleted, working), v1.StageRunning, "Finishing node b", "remove b"},
		{"the last node is down", down, nil, v1.StageRunning, "b is not Ready", ""},
		{"done", done, nil, v1.StageCompleted, "1.34.3", ""},
	} {
		view := budget.View{Operations: tt.operations, Nodes: tt.rollout.Nodes}
		step, does := nextNodeStep(tt.rollout, tt.operations, view.Budget(nil), false), ""
		for _, op := range step.remove {
			does += " remove " + op.Name
		}
		for _, n := range step.start {
			does += " start " + n.Name
		}
		if step.state != tt.state || !strings.Contains(step.message, tt.words) || strings.TrimSpace(does) != tt.does {
			t.Errorf("%s: got %+v and %q; want %s with %q, and %q", tt.name, step.progress, does, tt.state, tt.words, tt.does)
		}
	}
}
