package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ShturvalNodePool gives a group of nodes a disruption budget and drain settings of their own.
// The nodes that are in no pool share a budget of one.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=updatepool,categories=shturval
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Unavailable",type=integer,JSONPath=`.status.unavailable`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.status.maxUnavailable`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ShturvalNodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ShturvalNodePoolSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ShturvalNodePoolStatus `json:"status,omitzero"`
}

// PoolStrategy says how the nodes of a pool are updated.
// +kubebuilder:validation:Enum=InPlace
type PoolStrategy string

// StrategyInPlace drains each node and updates its host.
const StrategyInPlace PoolStrategy = "InPlace"

// ShturvalNodePoolSpec says which nodes are in the pool, and how many may be out at a time.
type ShturvalNodePoolSpec struct {
	// nodeSelector selects the nodes by their labels. An empty one selects all.
	// A node that is in several pools counts in each, and takes the drain settings of the first by name.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`

	// strategy is InPlace.
	// +optional
	// +kubebuilder:default=InPlace
	Strategy PoolStrategy `json:"strategy,omitempty"`

	// maxUnavailable is how many nodes may be out at a time, for updates and maintenance together, with those that
	// are down. It is a number, or a percentage such as "10%", which is rounded up. Defaults to 1.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^(100|[1-9][0-9]?)%$') : self >= 1",message="must be a number from 1, without quotes, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// drain says how the nodes are drained. What it leaves out is as in the ShturvalUpdate.
	// +optional
	Drain PoolDrainSettings `json:"drain,omitzero"`
}

// ShturvalNodePoolStatus counts the pool's nodes.
type ShturvalNodePoolStatus struct {
	// observedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// nodes is the number of nodes in the pool.
	// +optional
	Nodes int `json:"nodes"`

	// unavailable is the number of those that are down or being worked on.
	// +optional
	Unavailable int `json:"unavailable"`

	// maxUnavailable is the budget, as a number.
	// +optional
	MaxUnavailable int `json:"maxUnavailable"`
}

// ShturvalNodePoolList is a list of pools.
//
// +kubebuilder:object:root=true
type ShturvalNodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShturvalNodePool `json:"items"`
}
