package clusterapi

import (
	"context"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Borrowed is true while an owner has a saved spec, or our pause.
func (o *Owner) Borrowed() bool {
	_, borrowed := o.SavedSpec()
	paused, _ := o.Paused()
	return borrowed || paused
}

// HandOver gives an owner back for good. Cluster API then replaces the machines that are outdated, by the owner's own strategy.
func HandOver(o *Owner) {
	savedSpec, borrowed := o.SavedSpec()
	if md := o.Deployment; md != nil && borrowed {
		if o.FallsBack() {
			o.setBlueprint(savedSpec.Former)
			md.Spec.Rollout.After = savedSpec.FormerAfter
		}
		md.Spec.Replicas = new(int32(o.Size()))
	}
	GiveBack(true)(o)
}

// FallsBack is true if HandOver gives a MachineDeployment its former blueprint, as the new one has yet to make a healthy machine.
// A newer version stays where a machine is missing, since Cluster API may be unable to create one of the older.
func (o *Owner) FallsBack() bool {
	savedSpec, borrowed := o.SavedSpec()
	if !borrowed || o.Deployment == nil || savedSpec.Abandoned != "" || !savedSpec.Forced && savedSpec.Former == o.Blueprint() {
		return false
	}
	old := 0
	for _, m := range o.Machines {
		if isNew := o.madeAnew(m, savedSpec); isNew && m.Trouble() == "" {
			return false
		} else if !isNew && !m.Deleting() {
			old++
		}
	}
	return old > 0 && (old >= o.Size() || savedSpec.Former.Kubernetes == o.Blueprint().Kubernetes)
}

// LossOnHandOver is the VolumeLoss of a machine that Cluster API would replace after HandOver, or "".
func (o *Owner) LossOnHandOver() string {
	savedSpec, borrowed := o.SavedSpec()
	if !borrowed || o.FallsBack() {
		return ""
	}
	for _, m := range o.Machines {
		old := o.ControlPlane != nil && o.Outdated(m) || o.Deployment != nil && !o.madeAnew(m, savedSpec)
		if loss := m.VolumeLoss(); old && loss != "" && !m.Deleting() {
			return loss
		}
	}
	return ""
}

// madeAnew does without CurrentSet, which is unknown for a while after each change.
func (o *Owner) madeAnew(m *Machine, savedSpec SavedSpec) bool {
	return slices.ContainsFunc(o.Sets, func(set *clusterv1.MachineSet) bool { return set.Name == m.Set && o.upToDate(set, savedSpec) })
}

// Unhook lifts both of our hooks. A machine that was given up, and not deleted after all, also gets Cluster API's own drain back.
func (a *API) Unhook(ctx context.Context, m *Machine, givenUp bool) error {
	return a.annotate(ctx, m, func(annotations map[string]string) {
		delete(annotations, string(CycleHook))
		delete(annotations, string(RepairHook))
		if givenUp && !m.Deleting() {
			delete(annotations, clusterv1.ExcludeNodeDrainingAnnotation)
			delete(annotations, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation)
		}
	})
}
