package clusterapi

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kinds that replace a machine which is deleted.
const (
	KindDeployment   = "MachineDeployment"
	KindControlPlane = "KubeadmControlPlane"
)

// Owner is a MachineDeployment with its sets, or a KubeadmControlPlane.
type Owner struct {
	Deployment   *clusterv1.MachineDeployment
	Sets         []*clusterv1.MachineSet
	ControlPlane *controlplanev1.KubeadmControlPlane
	// Machines is sorted oldest first.
	Machines []*Machine
}

// fields points to what both kinds have.
type fields struct {
	object      client.Object
	kind        string
	replicas    **int32
	version     *string
	template    *clusterv1.ContractVersionedObjectReference
	after       *metav1.Time
	annotations map[string]string // for its machines
	conditions  []metav1.Condition
}

func (o *Owner) fields() fields {
	if cp := o.ControlPlane; cp != nil {
		s := &cp.Spec
		return fields{cp, KindControlPlane, &s.Replicas, &s.Version, &s.MachineTemplate.Spec.InfrastructureRef, &s.Rollout.After, s.MachineTemplate.ObjectMeta.Annotations, cp.Status.Conditions}
	}
	md := o.Deployment
	s := &md.Spec
	return fields{md, KindDeployment, &s.Replicas, &s.Template.Spec.Version, &s.Template.Spec.InfrastructureRef, &s.Rollout.After, s.Template.Annotations, md.Status.Conditions}
}

// String is such as "MachineDeployment workers".
func (o *Owner) String() string { f := o.fields(); return f.kind + " " + f.object.GetName() }

// Replicas is the number of machines that Cluster API keeps.
func (o *Owner) Replicas() int { return int(ptr.Deref(*o.fields().replicas, 1)) }

// Blueprint is what machines are made from.
type Blueprint struct {
	Template string `json:"template"`
	// Kubernetes has no leading "v". It is empty if the owner names no version.
	Kubernetes string `json:"kubernetes,omitempty"`
}

// Blueprint is that of the next machine.
func (o *Owner) Blueprint() Blueprint {
	f := o.fields()
	return Blueprint{f.template.Name, strings.TrimPrefix(*f.version, "v")}
}

// Newest is when the newest machine was created, on the management cluster's clock.
func (o *Owner) Newest() metav1.Time {
	if len(o.Machines) == 0 {
		return o.fields().object.GetCreationTimestamp()
	}
	return o.Machines[len(o.Machines)-1].CreationTimestamp
}

// CurrentSet is the set that gets a MachineDeployment's new machines. It is nil until Cluster API has answered the latest spec.
func (o *Owner) CurrentSet() *clusterv1.MachineSet {
	md := o.Deployment
	if md.Status.ObservedGeneration < md.Generation {
		return nil
	}
	savedSpec, _ := o.SavedSpec()
	for _, set := range o.Sets {
		if set.Annotations[clusterv1.RevisionAnnotation] == md.Annotations[clusterv1.RevisionAnnotation] && o.upToDate(set, savedSpec) {
			return set
		}
	}
	return nil
}

func (o *Owner) upToDate(set *clusterv1.MachineSet, savedSpec SavedSpec) bool {
	spec := &o.Deployment.Spec
	want, has := spec.Template.Spec, set.Spec.Template.Spec
	return has.Version == want.Version && has.InfrastructureRef == want.InfrastructureRef &&
		(!savedSpec.Forced || !set.CreationTimestamp.Before(&spec.Rollout.After))
}

// Outdated reports whether a machine of a KubeadmControlPlane is due for replacement.
func (o *Owner) Outdated(m *Machine) bool {
	return m.Spec.Version != o.ControlPlane.Spec.Version || m.CreationTimestamp.Before(&o.ControlPlane.Spec.Rollout.After)
}

// Complaint is Cluster API's own word on why no machine is created, or "". For a MachineDeployment, only its set has that.
func (o *Owner) Complaint() string {
	conditions := o.fields().conditions
	if o.Deployment != nil {
		if set := o.CurrentSet(); set != nil {
			conditions = set.Status.Conditions
		}
	}
	var messages []string
	for _, kind := range []string{clusterv1.ScalingUpCondition, clusterv1.RollingOutCondition} {
		if c := meta.FindStatusCondition(conditions, kind); c != nil {
			messages = append(messages, oneLine(c.Message))
		}
	}
	return cmp.Or(messages...)
}

func oneLine(message string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool { return word == "*" }), " ")
}
