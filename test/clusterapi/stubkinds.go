package clusterapi

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const (
	// StubMachineTemplateKind is the kind of the rig's machine templates.
	StubMachineTemplateKind = "StubMachineTemplate"
	stubMachineKind         = "StubMachine"
	stubControlPlaneKind    = "StubControlPlane"
)

var (
	infrastructureVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2"}
	controlPlaneVersion   = schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2"}
)

// TemplateSpec says what is wrong with a machine. With the zero value, nothing is.
type TemplateSpec struct {
	// ProvisionError, such as "quota exceeded", keeps the machine from being provisioned.
	// It is the message of a Ready condition that is false.
	ProvisionError string `json:"provisionError,omitempty"`
	// NeverJoins provisions the machine, but no node registers.
	NeverJoins bool `json:"neverJoins,omitempty"`
	// KubeletVersion, such as "1.33.4", is reported in place of the Machine's version.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
}

// StubMachineTemplate is what core clones into StubMachines.
type StubMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template struct {
			Spec TemplateSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// StubMachine stands for a virtual machine. It has the name of its Machine, and so has its node.
type StubMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		TemplateSpec `json:",inline"`
		ProviderID   string `json:"providerID,omitempty"`
		Zone         string `json:"zone,omitempty"`
	} `json:"spec"`
	Status struct {
		Initialization struct {
			Provisioned bool `json:"provisioned,omitempty"`
		} `json:"initialization,omitzero"`
		// Joined is set once the node has registered, which it does only once.
		Joined     bool               `json:"joined,omitempty"`
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// StubMachineList is a list of StubMachines.
type StubMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []StubMachine `json:"items"`
}

// StubControlPlane is a control plane that Cluster API does not manage.
type StubControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Version string `json:"version"`
	} `json:"spec"`
	Status struct {
		Version        string `json:"version"`
		External       bool   `json:"externalManagedControlPlane"`
		Initialization struct {
			Initialized bool `json:"controlPlaneInitialized"`
		} `json:"initialization"`
	} `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (t *StubMachineTemplate) DeepCopyObject() runtime.Object {
	out := *t
	t.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (m *StubMachine) DeepCopyObject() runtime.Object {
	return m.clone()
}

func (m *StubMachine) clone() *StubMachine {
	out := *m
	m.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(m.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *StubMachineList) DeepCopyObject() runtime.Object {
	out := &StubMachineList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].clone())
	}
	return out
}

// DeepCopyObject implements runtime.Object.
func (c *StubControlPlane) DeepCopyObject() runtime.Object {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func addStubKinds(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(infrastructureVersion, &StubMachine{}, &StubMachineList{}, &StubMachineTemplate{})
	scheme.AddKnownTypes(controlPlaneVersion, &StubControlPlane{})
	metav1.AddToGroupVersion(scheme, infrastructureVersion)
}

// TemplateRef refers to a template that AddTemplate has made.
func TemplateRef(name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrastructureVersion.Group, Kind: StubMachineTemplateKind, Name: name}
}
