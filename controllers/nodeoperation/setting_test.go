package nodeoperation

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

func TestOnlyTheUpdateOfAWorkerIsRoutine(t *testing.T) {
	r := &reconciler{client: fake.NewClientBuilder().WithObjects(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "control-plane", Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "unlabelled"}},
	).Build()}
	known := []kubeadm.Node{{Name: "unlabelled", ControlPlane: true}, {Name: "worker"}}
	for _, node := range []string{"worker", "control-plane", "unlabelled", "unknown"} {
		for _, reason := range []v1.OperationReason{v1.OperationUpdate, v1.OperationMaintenance, v1.OperationReplace, v1.OperationRepair} {
			want := node == "worker" && reason == v1.OperationUpdate
			if got := r.routine(t.Context(), operation.New(kubeadm.Node{Name: node}, reason), known); got != want {
				t.Errorf("%s of %s: routine is %t", reason, node, got)
			}
		}
	}
}
