package update

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

func TestNextOutdatedStep(t *testing.T) {
	nodes := []kubeadm.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}}
	closed := func(n *night) { n.now = n.now.Add(5 * time.Hour) }
	paused := func(n *night) { n.update.Spec.Paused = true }
	frozen := func(n *night) {
		n.spec.Freezes = []v1.Freeze{{From: n.now.Format(time.DateOnly), To: n.now.Format(time.DateOnly)}}
	}
	for name, tt := range map[string]struct {
		change          func(*night)
		step            v1.Step
		byHand, stalled bool
		want            string
	}{
		"one at a time in a window":           {want: "start a"},
		"none outside it":                     {change: closed},
		"none in a freeze":                    {change: frozen},
		"none in a pause":                     {change: paused},
		"the budget holds":                    {step: v1.StepDraining, want: "busy a"},
		"a drain ends with its window":        {change: closed, step: v1.StepDraining, want: "end a"},
		"unless the schedule continues":       {change: func(n *night) { closed(n); n.spec.OnWindowExceeded = v1.WindowContinue }, step: v1.StepDraining, want: "busy a"},
		"or a person has asked":               {change: closed, step: v1.StepDraining, byHand: true, want: "busy a"},
		"a pause ends that too":               {change: paused, step: v1.StepDraining, byHand: true, want: "end a"},
		"a host finishes":                     {change: paused, step: v1.StepUpdatingKubelet, want: "busy a"},
		"a failure stays, and holds the rest": {step: v1.StepUpdatingKubelet, stalled: true, want: "failed"},
	} {
		n := newNight()
		if tt.change != nil {
			tt.change(n)
		}
		n.schedules = schedule.Read(n.objects)
		var operations []v1.ShturvalNodeOperation
		if tt.step != "" {
			op := operation.New(nodes[0], v1.OperationUpdate)
			op.Status.Step, op.Status.Late = tt.step, true
			if !tt.byHand {
				op.Annotations = map[string]string{scheduleAnnotation: "nightly"}
			}
			if tt.stalled {
				report.Stalled(v1.ReasonHostTaskFailed, "it broke").Set(&op.Status.Conditions, 1, metav1.Now())
			}
			operations = append(operations, *op)
		}
		step := n.nextOutdatedStep(nodes, operations, (&budget.View{Nodes: nodes, Operations: operations}).Budget(nil), true, nil)
		got := ""
		for _, node := range step.start {
			got += "start " + node.Name
		}
		for _, op := range step.end {
			got += "end " + op.Name
		}
		for _, node := range step.busy {
			got += "busy " + node
		}
		if step.status.Failed {
			got += "failed"
		}
		if got != tt.want || fmt.Sprint(step.status.Names) != "[a b]" {
			t.Errorf("%s: got %q with the status %+v, want %q", name, got, step.status, tt.want)
		}
	}
}

func TestAnOutdatedNodeThatIsNotReadyMayLackTheMirror(t *testing.T) {
	for _, ready := range []bool{true, false} {
		nodes := []kubeadm.Node{{Name: "a", Ready: ready}}
		step := newNight().nextOutdatedStep(nodes, nil, (&budget.View{Nodes: nodes}).Budget(nil), false, nil)
		if message := step.status.Message; strings.Contains(message, "run stm install again") == ready {
			t.Errorf("Ready is %t, and the message: %s", ready, message)
		}
	}
}
