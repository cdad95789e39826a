package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ShturvalNodePool gives a group of nodes a node budget, and says how they are updated, drained and repaired.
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
// +kubebuilder:validation:Enum=InPlace;RollingUpdate
type PoolStrategy string

const (
	// StrategyInPlace drains each node and updates its host.
	StrategyInPlace PoolStrategy = "InPlace"
	// StrategyRollingUpdate has Cluster API replace each node's machine.
	StrategyRollingUpdate PoolStrategy = "RollingUpdate"
)

// ShturvalNodePoolSpec says which nodes are in the pool, and how many may be out at a time.
//
// +kubebuilder:validation:XValidation:rule="self.strategy != 'InPlace' || !has(self.maxUnavailable) || !(string(self.maxUnavailable) in ['0', '0%'])",message="with the strategy InPlace, must be a number from 1 or a percentage from 1%",fieldPath=".maxUnavailable"
// +kubebuilder:validation:XValidation:rule="!has(self.maxSurge) || !(string(self.maxSurge) in ['0', '0%']) || has(self.maxUnavailable) && !(string(self.maxUnavailable) in ['0', '0%'])",message="maxSurge and maxUnavailable cannot both be 0; maxUnavailable is 0 if left out",fieldPath=".maxSurge"
type ShturvalNodePoolSpec struct {
	// nodeSelector selects the nodes by their labels. An empty one selects all.
	// A node that is in several pools counts in each, and takes the drain settings of the first by name.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`

	// strategy is InPlace or RollingUpdate, and says how an update treats the nodes.
	// +optional
	// +kubebuilder:default=InPlace
	Strategy PoolStrategy `json:"strategy,omitempty"`

	// maxUnavailable is how many nodes may be out at a time, whatever the cause. It is a number, or a percentage such as "10%",
	// which is rounded up. Defaults to 0 for a cycle. An update in place, maintenance and repair have at least 1.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^(100|[1-9]?[0-9])%$') : self >= 0",message="must be a number from 0, without quotes, or a percentage from 0% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// maxSurge is how many machines a cycle may add before it removes old ones. It is a number,
	// or a percentage such as "10%", which is rounded up. Defaults to 1.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^(100|[1-9]?[0-9])%$') : self >= 0",message="must be a number from 0, without quotes, or a percentage from 0% to 100%"
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// clusterAPI names the pool's MachineDeployment and machine templates.
	// +optional
	ClusterAPI PoolMachines `json:"clusterAPI,omitzero"`

	// cycle asks for every node to be replaced.
	// +optional
	Cycle *CycleRequest `json:"cycle,omitempty"`

	// autoRepair says whether and when unhealthy nodes are replaced.
	// +optional
	AutoRepair AutoRepair `json:"autoRepair,omitzero"`

	// drain says how the nodes are drained. What it leaves out is as in the ShturvalUpdate.
	// +optional
	Drain PoolDrainSettings `json:"drain,omitzero"`
}

// ShturvalNodePoolStatus counts the pool's nodes, and shows its cycle and its repairs.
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

	// owners names what owns the machines of the pool's nodes, such as "MachineDeployment workers". One stays listed while it has no node.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=320
	Owners []string `json:"owners,omitempty"`

	// cycle shows the running or the latest cycle.
	// +optional
	Cycle *CycleStatus `json:"cycle,omitempty"`

	// repairs shows the pool's repairs.
	// +optional
	Repairs RepairStatus `json:"repairs,omitzero"`
}

// ShturvalNodePoolList is a list of pools.
//
// +kubebuilder:object:root=true
type ShturvalNodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShturvalNodePool `json:"items"`
}
