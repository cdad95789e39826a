package budget_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/budget"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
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
