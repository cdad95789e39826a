package update

import (
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/record"
)

// noteLeftOut keeps the list of the workers that a waiver of NodesReady leaves on their version. They are those that
// are down or drained for maintenance when the stage first sees the waiver, so one that fails later still stops the rollout. One that comes back takes part again.
func noteLeftOut(rec *record.Record, u *v1.ShturvalUpdate, nodes []kubeadm.Node, operations []v1.ShturvalNodeOperation) {
	var names []string
	for _, n := range nodes {
		var op v1.ShturvalNodeOperation
		if i := slices.IndexFunc(operations, func(op v1.ShturvalNodeOperation) bool { return op.Name == n.Name }); i >= 0 {
			op = operations[i]
		}
		out := !n.Ready && !op.Status.Step.ChangesHost() || op.Status.Step == v1.StepDrained
		if out && !n.ControlPlane && (!rec.LeftOutChosen || slices.Contains(rec.LeftOut, n.Name)) {
			names = append(names, n.Name)
		}
	}
	if rec.LeftOut, rec.LeftOutChosen = nil, false; u.Spec.Waives(v1.CheckNodesReady, rec.Target()) {
		rec.LeftOut, rec.LeftOutChosen = names, true
	}
}
