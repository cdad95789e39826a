package clusterapi

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// When a MachineDeployment's replicas fall, Cluster API takes machines from its oldest set, whichever we have drained.
// So it shrinks in three steps: Pause, delete the chosen machines and Trim their sets, and Scale.

const ourPause = "shturval-update"

// Pause keeps Cluster API from scaling a MachineDeployment's sets.
func Pause(o *Owner) { o.annotations()[clusterv1.PausedAnnotation] = ourPause }

func (o *Owner) unpause() {
	if asked, _ := o.Paused(); asked {
		delete(o.annotations(), clusterv1.PausedAnnotation)
	}
}

// Paused tells whether we have asked for a pause, and whether Cluster API has seen that.
func (o *Owner) Paused() (asked, seen bool) {
	f := o.fields()
	asked = f.object.GetAnnotations()[clusterv1.PausedAnnotation] == ourPause
	// Scale changes the generation, so the condition of an earlier pause does not pass for this one's.
	c := meta.FindStatusCondition(f.conditions, clusterv1.PausedCondition)
	return asked, asked && meta.IsStatusConditionTrue(f.conditions, clusterv1.PausedCondition) && c.ObservedGeneration == f.object.GetGeneration()
}

// Excess returns the number of machines to keep, for each set that asks for more than it has once some are removed.
func (o *Owner) Excess(removed []*Machine) map[*clusterv1.MachineSet]int {
	alive, excess := map[string]int{}, map[*clusterv1.MachineSet]int{}
	for _, m := range o.Machines {
		if !m.Deleting() && !slices.Contains(removed, m) {
			alive[m.Set]++
		}
	}
	for _, set := range o.Sets {
		if int(ptr.Deref(set.Spec.Replicas, 0)) > alive[set.Name] {
			excess[set] = alive[set.Name]
		}
	}
	return excess
}

// Trim lowers sets, so that none replaces a machine that is being deleted.
func (a *API) Trim(ctx context.Context, sets map[*clusterv1.MachineSet]int) error {
	for set, replicas := range sets {
		trimmed := set.DeepCopy()
		trimmed.Spec.Replicas = new(int32(replicas))
		if err := a.client.Patch(ctx, trimmed, client.MergeFrom(set)); err != nil {
			return fmt.Errorf("scale MachineSet %s: %w", set.Name, err)
		}
	}
	return nil
}

// SetsSettled is true once Cluster API has seen every change of the sets.
func (o *Owner) SetsSettled() bool {
	return !slices.ContainsFunc(o.Sets, func(set *clusterv1.MachineSet) bool { return set.Status.ObservedGeneration < set.Generation })
}

// Scale sets the replicas of a borrowed MachineDeployment, and ends our pause.
func Scale(replicas int) Change {
	return func(o *Owner) {
		savedSpec, _ := o.SavedSpec()
		o.Deployment.Spec.Replicas = new(int32(replicas))
		o.unpause()
		o.keep(savedSpec)
	}
}
