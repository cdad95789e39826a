package clusterapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// savedSpecAnnotation is written in one request with each change that it describes, so no crash parts them.
const savedSpecAnnotation = "update.shturval.dev/cycle"

// SavedSpec is what a cycle has borrowed from an owner, and must give back.
type SavedSpec struct {
	// Cycle identifies the running cycle. It is empty once all but the strategy is given back.
	Cycle string `json:"cycle,omitempty"`
	// Size is the owner's own number of replicas, and Replicas the one that we wrote last.
	Size     int `json:"size"`
	Replicas int `json:"replicas"`

	Strategy   clusterv1.MachineDeploymentRolloutStrategy `json:"strategy,omitzero"`
	Autoscaler map[string]string                          `json:"autoscaler,omitempty"`
	// Former and FormerAfter are what the cycle has replaced in the spec.
	Former      Blueprint   `json:"former"`
	FormerAfter metav1.Time `json:"formerAfter,omitzero"`
	// Forced is true if only rollout.after tells the old machines from the new.
	Forced bool `json:"forced,omitempty"`
	// Abandoned names the cycle's MachineSet once the spec is as it was before.
	Abandoned string `json:"abandoned,omitempty"`
}

// SavedSpec reads what is borrowed.
func (o *Owner) SavedSpec() (savedSpec SavedSpec, exists bool) {
	err := json.Unmarshal([]byte(o.fields().object.GetAnnotations()[savedSpecAnnotation]), &savedSpec)
	return savedSpec, err == nil
}

// Size is the number of machines that the owner has outside a cycle.
func (o *Owner) Size() int {
	if savedSpec, borrowed := o.SavedSpec(); borrowed && savedSpec.Replicas == o.Replicas() {
		return savedSpec.Size
	}
	return o.Replicas()
}

// Change edits an owner in memory.
type Change func(*Owner)

// Apply writes a change, unless the owner has changed since it was read.
func (a *API) Apply(ctx context.Context, o *Owner, change Change) error {
	if err := a.client.Patch(ctx, o.after(change), client.MergeFromWithOptions(o.fields().object, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("change %s: %w", o, err)
	}
	return nil
}

// after returns a changed copy of the owner's object.
func (o *Owner) after(change Change) client.Object {
	changed := *o
	changed.Deployment, changed.ControlPlane = o.Deployment.DeepCopy(), o.ControlPlane.DeepCopy()
	change(&changed)
	return changed.fields().object
}

func (o *Owner) annotations() map[string]string {
	object := o.fields().object
	if object.GetAnnotations() == nil {
		object.SetAnnotations(map[string]string{})
	}
	return object.GetAnnotations()
}

func (o *Owner) keep(savedSpec SavedSpec) {
	savedSpec.Replicas = o.Replicas()
	data, _ := json.Marshal(savedSpec) // Its types always marshal.
	o.annotations()[savedSpecAnnotation] = string(data)
}

func (o *Owner) setBlueprint(b Blueprint) {
	f := o.fields()
	if f.template.Name = b.Template; b.Kubernetes != o.Blueprint().Kubernetes && b.Kubernetes != "" {
		*f.version = "v" + b.Kubernetes
	}
}

// Borrow gives an owner a new blueprint. A MachineDeployment then deletes nothing by itself, and its autoscaler ignores it.
// With every, the machines that have the blueprint already are outdated too.
func Borrow(cycle string, b Blueprint, every bool) Change {
	return func(o *Owner) {
		savedSpec, borrowed := o.SavedSpec()
		unproved := savedSpec.Cycle != "" && savedSpec.Abandoned == "" && !o.hasCurrentNode()
		savedSpec.Cycle, savedSpec.Size = cycle, o.Size()
		if same := b == o.Blueprint(); !borrowed || !same || every || savedSpec.Abandoned != "" {
			after := o.fields().after
			// The way back leads to a blueprint that has worked.
			if savedSpec.Abandoned = ""; !unproved {
				savedSpec.Former, savedSpec.FormerAfter = o.Blueprint(), *after
			}
			if savedSpec.Forced = same && every || !same && o.ControlPlane != nil; savedSpec.Forced {
				*after = o.afterAll()
			}
		}
		o.setBlueprint(b)
		if md := o.Deployment; md != nil {
			if !borrowed || md.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType {
				savedSpec.Strategy = md.Spec.Rollout.Strategy
			}
			md.Spec.Rollout.Strategy = clusterv1.MachineDeploymentRolloutStrategy{Type: clusterv1.OnDeleteMachineDeploymentStrategyType}
			savedSpec.Autoscaler = takeAutoscaler(o.annotations(), savedSpec.Autoscaler)
		}
		o.keep(savedSpec)
	}
}

func (o *Owner) hasCurrentNode() bool {
	if o.Deployment == nil {
		return true
	}
	set := o.CurrentSet()
	return set != nil && slices.ContainsFunc(o.Machines, func(m *Machine) bool { return m.Set == set.Name && m.Node != nil })
}

// afterAll is taken from the objects, as our clock may differ from the management cluster's.
func (o *Owner) afterAll() metav1.Time {
	newest := o.Newest()
	for _, set := range o.Sets {
		if newest.Before(&set.CreationTimestamp) {
			newest = set.CreationTimestamp
		}
	}
	return metav1.NewTime(newest.Add(time.Second))
}

// takeAutoscaler removes the annotations that make a MachineDeployment one of the cluster autoscaler's node groups.
func takeAutoscaler(annotations, taken map[string]string) map[string]string {
	if taken == nil {
		taken = map[string]string{}
	}
	for _, key := range []string{clusterv1.AutoscalerMinSizeAnnotation, clusterv1.AutoscalerMaxSizeAnnotation} {
		if value, set := annotations[key]; set {
			taken[key] = value
			delete(annotations, key)
		}
	}
	return taken
}

// Tampered names what somebody else has changed in a borrowed owner, or returns "".
func (o *Owner) Tampered(b Blueprint) string {
	switch savedSpec, _ := o.SavedSpec(); {
	case savedSpec.Replicas != o.Replicas():
		return "replicas"
	case o.Blueprint() != b:
		return "template or version"
	case o.Deployment != nil && o.Deployment.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType:
		return "strategy"
	}
	return ""
}

// Revert gives a MachineDeployment its former blueprint.
func Revert(o *Owner) {
	savedSpec, _ := o.SavedSpec()
	savedSpec.Abandoned, savedSpec.Forced = o.CurrentSet().Name, false
	o.setBlueprint(savedSpec.Former)
	o.Deployment.Spec.Rollout.After = savedSpec.FormerAfter
	o.keep(savedSpec)
}

// GiveBack restores the saved spec. While old machines remain, the owner's strategy would have Cluster API
// replace them at once and past our drain, so that part stays borrowed until a cycle has finished.
func GiveBack(finished bool) Change {
	return func(o *Owner) {
		savedSpec, _ := o.SavedSpec()
		annotations := o.annotations()
		o.unpause()
		for key, value := range savedSpec.Autoscaler {
			annotations[key] = cmp.Or(annotations[key], value)
		}
		if savedSpec.Cycle, savedSpec.Autoscaler, savedSpec.Size = "", nil, o.Size(); !finished {
			o.keep(savedSpec)
			return
		}
		delete(annotations, savedSpecAnnotation)
		if md := o.Deployment; md != nil && md.Spec.Rollout.Strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType && savedSpec.Strategy.Type != "" {
			md.Spec.Rollout.Strategy = savedSpec.Strategy
		}
	}
}
