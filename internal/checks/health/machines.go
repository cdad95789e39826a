package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
)

// checkMachines goes by the conditions that repair goes by. What is wrong with a node itself is the Nodes check's.
func (s *snapshot) checkMachines(ctx context.Context) (found report.Findings) {
	if s.nodesErr != nil {
		found.Unread("Nodes", s.nodesErr, Machines)
		return found
	}
	var (
		update v1.ShturvalUpdate
		pools  v1.ShturvalNodePoolList
		nodes  []kubeadm.Node
	)
	if s.Update != nil {
		update = *s.Update
	}
	for i := range s.nodes {
		nodes = append(nodes, kubeadm.Describe(s.nodes[i]))
	}
	_, inventory, err := clusterapi.Observe(ctx, s.Config, s.Client, update.Spec.ClusterAPI, nodes)
	if err == nil {
		if err = s.Client.List(ctx, &pools); absent(err) {
			err = nil
		}
	}
	switch problem, refused := errors.AsType[*report.Problem](err); {
	case errors.Is(err, clusterapi.ErrAbsent):
	case errors.Is(err, clusterapi.ErrElsewhere):
		found.Unknown(Machines, "Cluster API", err.Error())
	case refused:
		found.Add(Machines, problem.Reason, "The management cluster", problem.Message, "")
	case err != nil:
		found.Unread("The management cluster", err, Machines)
	default:
		found = judgeMachines(repair.Examine(inventory, pools.Items, update.Spec.AutoRepair), inventory.Outdated(), s.Now)
		found = append(found, judgeRepairs(update.Status.Repairs)...)
	}
	return found
}

func judgeMachines(candidates []*repair.Candidate, outdated []string, now time.Time) (found report.Findings) {
	for _, p := range candidates {
		switch {
		case p.Cause == "", p.Cause == v1.CauseNotReady, p.Cause == v1.CauseDiskPressure:
		case p.Overdue(now), p.Cause == v1.CauseMachineUnavailable:
			found.Add(Machines, p.Cause, "Machine "+p.Machine.Name, p.Text+" since "+stamp(p.Since), "see its conditions, and its provider's log")
		default:
			found.Note(Machines, p.Cause, "Machine "+p.Machine.Name, fmt.Sprintf("%s; it has until %s", p.Text, stamp(p.Due)))
		}
	}
	for _, owner := range outdated {
		found.Note(Machines, v1.ConditionTemplatesOutdated, owner, "it would create nodes on an older Kubernetes than its nodes run")
	}
	return found
}

func judgeRepairs(repairs v1.RepairStatus) (found report.Findings) {
	for _, held := range repairs.Held {
		if held.Reason == v1.ReasonRepairQueued || held.Reason == v1.ReasonNodeBusy || held.Reason == v1.ReasonOutageEnding {
			found.Note(Machines, held.Reason, held.Name, held.Message)
		} else {
			found.Add(Machines, held.Reason, held.Name, held.Message, "")
		}
	}
	for _, r := range repairs.Recent {
		if object := "The repair of machine " + r.Machine; r.State == v1.RepairFailed {
			found.Add(Machines, v1.ReasonRepairFailed, object, r.Message, "fix what keeps new machines from coming")
		} else if r.State == v1.RepairRunning {
			found.Note(Machines, v1.ReasonRepairStarted, object, r.Message)
		}
	}
	return found
}
