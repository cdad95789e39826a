package preflight

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
)

// checkMachines asks whether Cluster API could replace each rolling pool for every version on the route.
func (s *snapshot) checkMachines(ctx context.Context) (found report.Findings) {
	legs := s.walk()
	if s.view == nil || len(legs) == 0 {
		return nil
	}
	note := func(object string, err error) { addError(&found, v1.CheckMachines, object, err) }
	api, inventory, err := clusterapi.Observe(ctx, s.Config, s.Client, s.Update.Spec.ClusterAPI, s.view.Nodes)
	if err == nil {
		if err := cycle.Topology(inventory); err != nil {
			note("The cluster", err)
			return found
		}
	} else if !clusterapi.Unused(err) {
		note("The management cluster", err)
		return found
	}
	if err == nil && len(s.rolling) > 0 {
		note("The PersistentVolumes", inventory.ReadVolumes(ctx, s.Client))
	}
	note("The control plane", cycle.Unclaimed(s.changed(), s.rolling))
	for _, pool := range s.rolling {
		object := "ShturvalNodePool " + pool.Name
		if err != nil {
			note(object, cycle.Unreachable(pool.Name, err))
			continue
		}
		owner, problems := s.checkPool(ctx, api, inventory, pool)
		for _, problem := range problems {
			note(object, problem)
		}
		if owner != nil {
			found = append(found, s.noteLosses(ctx, api, pool, owner, object)...)
		}
		found = append(found, s.checkControlPlane(ctx, api, inventory, pool)...)
	}
	if err != nil {
		return found
	}
	if lagging := inventory.Lagging(legs[len(legs)-1].Kubernetes.Version); lagging != "" && len(s.rolling) > 0 {
		found.Note(v1.CheckMachines, v1.ReasonVersionSkew, "The control plane", lagging+"; the update waits for that")
	}
	return append(found, s.noteTemplates(inventory)...)
}

func (s *snapshot) checkPool(ctx context.Context, api *clusterapi.API, inventory *clusterapi.Inventory, pool cycle.Pool) (owner *clusterapi.Owner, problems []error) {
	for _, leg := range s.walk() {
		target, err := cycle.ForUpdate(ctx, api, inventory, pool, leg.Kubernetes.Version)
		if err != nil && !slices.ContainsFunc(problems, func(other error) bool { return other.Error() == err.Error() }) {
			problems = append(problems, err)
		} else if err == nil && target.Owner != nil {
			owner = target.Owner
		}
	}
	return owner, problems
}

// noteLosses names what would go with a pool's machines.
func (s *snapshot) noteLosses(ctx context.Context, api *clusterapi.API, pool cycle.Pool, owner *clusterapi.Owner, object string) (found report.Findings) {
	for _, warning := range cycle.Holds(owner) {
		found.Note(v1.CheckMachines, v1.ReasonLocalVolumes, object, warning)
	}
	warnings, err := cycle.Losses(ctx, s.Clientset, api, pool, owner)
	if err != nil {
		found.Unread(object, err, v1.CheckMachines)
	}
	for _, warning := range warnings {
		found.Note(v1.CheckMachines, v1.ReasonSetByHand, object, warning)
	}
	return found
}

// checkControlPlane sends the first change of a KubeadmControlPlane as a dry run. Its webhook would refuse a later one until that is made.
func (s *snapshot) checkControlPlane(ctx context.Context, api *clusterapi.API, inventory *clusterapi.Inventory, pool cycle.Pool) (found report.Findings) {
	first := s.walk()[0].Kubernetes
	target, _ := cycle.ForUpdate(ctx, api, inventory, pool, first.Version) // checkPool reports its errors.
	owner := target.Owner
	if owner == nil || owner.ControlPlane == nil || target.Template == "" {
		return nil
	}
	images, err := cycle.ReadImages(ctx, s.Client, s.Clientset, cycle.CoreDNSOf(first))
	if err != nil {
		found.Unread(owner.String(), err, v1.CheckMachines)
		return found
	}
	switch images, err := images.Admitted(owner, clusterapi.Borrow("preflight", target.Blueprint, false), api.DryRun(ctx, owner)); {
	case clusterapi.Refused(err):
		found.Add(v1.CheckMachines, v1.ReasonNotReplaceable, owner.String(),
			fmt.Sprintf("the management cluster refuses its change to Kubernetes %s: %v", first.Version, err), "fix what it names, or upgrade Cluster API")
	case apierrors.IsForbidden(err):
		found.Unknown(v1.CheckMachines, owner.String(), "you may not patch it, so admission cannot be asked about its change")
	case err != nil:
		found.Unread(owner.String(), err, v1.CheckMachines)
	case images.WhyDNSStays(owner) != "":
		found.Note(v1.CheckMachines, v1.ReasonCoreDNSKept, owner.String(), cycle.DNSWarning(images, owner))
	}
	return found
}

// noteTemplates names the owners whose machines are updated in place.
func (s *snapshot) noteTemplates(inventory *clusterapi.Inventory) (found report.Findings) {
	seen := map[*clusterapi.Owner]bool{nil: true}
	for _, n := range slices.DeleteFunc(s.inPlace(), clusterapi.UnderControlPlane) {
		if m := inventory.MachineOf(n.Name); m != nil && !seen[m.Owner] {
			seen[m.Owner] = true
			found.Note(v1.CheckMachines, v1.ReasonUpdatedInPlace, m.Owner.String(), "its nodes are updated in place, so its template would still create them on the old version")
		}
	}
	return found
}
