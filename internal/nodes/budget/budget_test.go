package budget_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

func TestMaintenanceThatWaitsGetsTheNextPlace(t *testing.T) {
	view := budget.View{Nodes: []kubeadm.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}}, Operations: []v1.ShturvalNodeOperation{
		{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationUpdate}},
		{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationMaintenance}},
	}}
	if update, maintenance := view.Wait(&view.Operations[0], nil), view.Wait(&view.Operations[1], nil); !strings.Contains(update.Why, "b is in maintenance") || maintenance.Why != "" {
		t.Errorf("the update gets %+v, and maintenance %+v", update, maintenance)
	}
}

func TestANodeThatWaitsForItsWorkloadsKeepsItsPlace(t *testing.T) {
	for _, reason := range []v1.OperationReason{v1.OperationUpdate, v1.OperationMaintenance, v1.OperationReplace, v1.OperationRepair} {
		view := budget.View{Nodes: []kubeadm.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}}, Operations: []v1.ShturvalNodeOperation{
			{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1.ShturvalNodeOperationSpec{Reason: reason}},
			{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationUpdate}},
		}}
		status := &view.Operations[0].Status
		status.Step, status.Workloads = v1.StepAwaitingWorkloads, &v1.WorkloadNote{Items: []v1.NotedWorkload{{Kind: "StatefulSet", Namespace: "shop", Name: "db"}}}
		if reason == v1.OperationReplace || reason == v1.OperationRepair {
			view.Nodes[0].Name, status.Machine = "successor", &v1.ReplacedMachine{}
		}
		if wait := view.Wait(&view.Operations[1], nil); !strings.Contains(wait.Why, "node a waits for StatefulSet shop/db") || !wait.Passing {
			t.Errorf("after %s, the next node gets %+v", reason, wait)
		}
	}
}
