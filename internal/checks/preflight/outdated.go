package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// notOfOutdatedNodes leaves out the skew and the nodes' health: bringing the node up fixes the one, and the node budget heeds the other.
// It tries its own pulls, as it is prepared before it is drained.
var notOfOutdatedNodes = []v1.CheckName{
	v1.CheckArtifacts, v1.CheckUpdaterVersion, v1.CheckVersionSkew, v1.CheckControlPlaneReady, v1.CheckMachines, v1.CheckNodesReady, v1.CheckNodesPull,
	v1.CheckEtcdSnapshot, v1.CheckRemovedAPIs, v1.CheckServiceNames, v1.CheckHelmReleases, v1.CheckChartValues, v1.CheckChartImages,
	v1.CheckChartObjects, v1.CheckChartKubernetes,
}

// Outdated runs a hop's checks of the nodes on one that is to be brought up to the only stop of the route.
// It returns what keeps that from being done, or nil, and the failures for the next run.
func Outdated(ctx context.Context, in Input, node string) (*report.Problem, report.Memory) {
	s := &snapshot{Input: in, only: node}
	found := s.observe(ctx)
	found = append(found, report.Together(ctx, s.checkNodes, s.checkNodePods, s.checkHosts, s.checkInstalled, s.checkDrains)...)
	found = slices.DeleteFunc(found, func(f report.Finding) bool {
		other := f.Check == v1.CheckPlatforms && strings.HasPrefix(f.Object, "Node ") && f.Object != "Node "+node
		return other || slices.Contains(notOfOutdatedNodes, f.Check)
	})
	p := &Plan{Target: Version{Version: in.Target}}
	p.conclude(in, found, notOfOutdatedNodes, node)
	return outdatedBlocker(p.blocking(), node), p.Failures
}

// checkInstalled keeps a withdrawn release from spreading to more nodes.
func (s *snapshot) checkInstalled(ctx context.Context) (found report.Findings) {
	if stored, err := source.ReadStored(ctx, s.Client); err == nil {
		if entry, _ := stored.Map.Find(s.Stops[0].Version); entry.Withdrawn != "" {
			found.Add(v1.CheckWithdrawal, v1.ReasonReleaseWithdrawn, "Release "+entry.Version, fmt.Sprintf("it has been withdrawn (%s)", entry.Withdrawn), "update the cluster to a later one")
		}
	} else if !apierrors.IsNotFound(err) {
		found.Unread("ConfigMap "+source.StoredName, err, v1.CheckWithdrawal)
	}
	return found
}

func outdatedBlocker(blocking []v1.Check, node string) *report.Problem {
	if len(blocking) == 0 {
		return nil
	}
	var names, causes []string
	for _, c := range blocking {
		names, causes = append(names, string(c.Name)), append(causes, describeProblem(c.Problems[0]))
	}
	message := fmt.Sprintf("Node %s has not passed %s, and is untouched. %s", node, strings.Join(names, ", "), strings.Join(causes, ". "))
	if !slices.ContainsFunc(blocking, func(c v1.Check) bool { return !c.Waivable }) {
		message += fmt.Sprintf(". To update it all the same: stm node update %s --waive %s", node, strings.Join(names, ","))
	}
	return &report.Problem{Reason: blocking[0].Problems[0].Reason, Message: message}
}
