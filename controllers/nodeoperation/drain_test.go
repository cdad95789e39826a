package nodeoperation

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientsetfake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// An uncordon may come between the read of a node and the pass of its drain.
func TestOnlyMaintenanceLeavesAnUncordonAlone(t *testing.T) {
	known, err := kubeclient.Scheme()
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		reason        v1.OperationReason
		before, after bool
	}{
		{v1.OperationMaintenance, false, true},
		{v1.OperationMaintenance, true, false},
		{v1.OperationReplace, true, true},
		{v1.OperationRepair, true, true},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker", ResourceVersion: "1"}}
		cluster, cache := clientsetfake.NewClientset(node), fake.NewClientBuilder().WithScheme(known).Build()
		r := &actor{live: cache, cache: cache, clock: clock.RealClock{}, drainer: drain.New(cluster, cache)}
		s := snapshot{node: kubeadm.Node{Name: node.Name, Cordoned: tt.before}, reason: tt.reason, cordoned: tt.before}
		s.drainSettings.Timeout = &metav1.Duration{Duration: time.Hour}
		op := operation.New(s.node, tt.reason)
		op.Status.Cordoned, op.Status.StepStartTime = tt.before, new(metav1.Now())
		if _, err := r.drain(t.Context(), op, s); err != nil {
			t.Fatal(err)
		}
		if node, err = cluster.CoreV1().Nodes().Get(t.Context(), node.Name, metav1.GetOptions{}); err != nil {
			t.Fatal(err)
		}
		if node.Spec.Unschedulable != tt.after {
			t.Errorf("%s, cordoned before: %t; the node's cordon is %t", tt.reason, tt.before, node.Spec.Unschedulable)
		}
	}
}
