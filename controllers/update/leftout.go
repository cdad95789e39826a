package update

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// noteLeftOut keeps the list of the workers that a waiver of NodesReady leaves on their version. They are those that
// are down or drained for maintenance when the stage first sees the waiver, so one that fails later still stops the rollout. One that comes back takes part again.
func noteLeftOut(rec *record.Record, u *v1.ShturvalUpdate, nodes []kubeadm.Node, operations []v1.ShturvalNodeOperation) {
	before, chosen := sets.New(rec.LeftOut...), rec.LeftOutChosen
	if rec.LeftOut, rec.LeftOutChosen = nil, u.Spec.Waives(v1.CheckNodesReady, rec.Target()); !rec.LeftOutChosen {
		return
	}
	taken := byNode(operations)
	for _, n := range nodes {
		op := cmp.Or(taken[n.Name], &v1.ShturvalNodeOperation{})
		out := !n.Ready && !op.Status.Step.ChangesHost() || op.Status.Step == v1.StepDrained
		if out && !n.ControlPlane && (!chosen || before.Has(n.Name)) {
			rec.LeftOut = append(rec.LeftOut, n.Name)
		}
	}
}
