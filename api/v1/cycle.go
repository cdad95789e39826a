package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ClusterAPISettings says where the Machines of this cluster are.
type ClusterAPISettings struct {
	// kubeconfigSecret names a Secret in the updater's namespace whose key "value" holds a kubeconfig
	// of the management cluster. Without it, the Machines are looked for in this cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
}

// PoolMachines names the Cluster API objects of a pool.
type PoolMachines struct {
	// machineDeployment is the one whose machines are the pool's nodes. Defaults to the
	// MachineDeployment or KubeadmControlPlane that owns them, so only a pool that has never had a node needs it.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	MachineDeployment string `json:"machineDeployment,omitempty"`

	// templates names the infrastructure machine template for each Kubernetes version.
	// +optional
	// +listType=map
	// +listMapKey=kubernetes
	// +kubebuilder:validation:MaxItems=64
	Templates []MachineTemplate `json:"templates,omitempty"`
}

// MachineTemplate is the template of the machines for one Kubernetes version.
type MachineTemplate struct {
	// kubernetes is such as "1.34.3".
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?(0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})([-+][0-9A-Za-z.+-]+)?$')",message="must be a version of three numbers, such as 1.34.3"
	Kubernetes string `json:"kubernetes"`

	// name is that of a template of the kind that the pool uses now, in the Cluster's namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// CycleRequest asks for every node of a pool to be replaced, once. Removing it calls a running cycle off.
type CycleRequest struct {
	// id is any text, such as a date. A new one asks for a new cycle, or resumes one that has failed.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`

	// template is the infrastructure machine template of the new machines. Defaults to the
	// one in use or, for another Kubernetes version, to the one in clusterAPI.templates.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Template string `json:"template,omitempty"`

	// kubernetes is the version of the new machines, such as "1.34.3". It must suit
	// the control plane, and cannot go down. Defaults to the one in use.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?(0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})([-+][0-9A-Za-z.+-]+)?$')",message="must be a version of three numbers, such as 1.34.3"
	Kubernetes string `json:"kubernetes,omitempty"`

	// maxSurge stands for the pool's in this cycle.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^(100|[1-9]?[0-9])%$') : self >= 0",message="must be a number from 0, without quotes, or a percentage from 0% to 100%"
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// maxUnavailable stands for the pool's in this cycle.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^(100|[1-9]?[0-9])%$') : self >= 0",message="must be a number from 0, without quotes, or a percentage from 0% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// CycleState says how far a cycle is. Later versions may add states.
// +kubebuilder:validation:MaxLength=32
type CycleState string

const (
	// CycleRunning means that nodes are being replaced.
	CycleRunning CycleState = "Running"
	// CyclePaused means that the update which asked for the cycle is paused.
	CyclePaused CycleState = "Paused"
	// CycleStopping means that the cycle has failed or was called off, and the pool is getting its size back.
	CycleStopping CycleState = "Stopping"
	// CycleCompleted means that every node is replaced.
	CycleCompleted CycleState = "Completed"
	// CycleFailed means that the cycle was refused, or has given up. Asking again resumes it.
	CycleFailed CycleState = "Failed"
	// CycleCancelled means that nothing asks for the cycle any more.
	CycleCancelled CycleState = "Cancelled"
)

// The reasons of a cycle. The pool repeats them, and so does a ShturvalUpdate that they block or make fail.
const (
	ReasonCycling               = "Cycling"
	ReasonInvalidLimits         = "InvalidLimits"
	ReasonTemplateMissing       = "TemplateMissing"
	ReasonManagedByTopology     = "ManagedByTopology"
	ReasonClusterAPIUnreachable = "ClusterAPIUnreachable"
	ReasonMachinesNotComing     = "MachinesNotComing"
	ReasonChangedByOthers       = "ChangedByOthers"
	ReasonCycleTimedOut         = "CycleTimedOut"
	ReasonSetByHand             = "SetByHand"
	ReasonCoreDNSKept           = "CoreDNSKept"
)

// ConditionTemplatesOutdated is on the ShturvalUpdate while Cluster API would create nodes on an older
// Kubernetes version than their siblings run, as after an update in place. Its message names the templates.
const ConditionTemplatesOutdated = "TemplatesOutdated"

// ReasonUpdatedInPlace is the reason of ConditionTemplatesOutdated.
const ReasonUpdatedInPlace = "UpdatedInPlace"

// CycleStatus shows the running or the latest cycle of a pool.
type CycleStatus struct {
	// id is that of the latest spec.cycle that was taken up.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id,omitempty"`

	// update is the platform version whose update has asked for the cycle. It is empty for spec.cycle.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Update string `json:"update,omitempty"`

	// poolGeneration is the generation of the spec that the cycle began with.
	// +optional
	PoolGeneration int64 `json:"poolGeneration,omitempty"`

	// resumed is true if the cycle goes on where an earlier one has stopped.
	// +optional
	Resumed bool `json:"resumed,omitempty"`

	// state is Running, Paused, Stopping, Completed, Failed or Cancelled.
	State CycleState `json:"state"`

	// reason is the cause of a failure, such as MachinesNotComing, or Cancelled.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`

	// message says why the cycle has stopped, or how it ended.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`

	// waitingFor says what has to happen next.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	WaitingFor string `json:"waitingFor,omitempty"`

	// setback is set while a node's operation has stalled. The cycle goes on by itself once the cause is fixed.
	// +optional
	Setback *CycleSetback `json:"setback,omitempty"`

	// owner is such as "MachineDeployment workers". It is empty if the cycle was refused, and has changed nothing.
	// +optional
	// +kubebuilder:validation:MaxLength=320
	Owner string `json:"owner,omitempty"`

	// template is that of the new machines.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Template string `json:"template,omitempty"`

	// kubernetes is the version of the new machines.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Kubernetes string `json:"kubernetes,omitempty"`

	// size is the number of machines that the pool had, and has again at the end.
	// +optional
	Size int `json:"size"`

	// maxSurge is how many machines there may be above size, with those that are being deleted.
	// +optional
	MaxSurge int `json:"maxSurge"`

	// maxUnavailable is how far the available nodes may fall below size.
	// +optional
	MaxUnavailable int `json:"maxUnavailable"`

	// done is the number of nodes that are replaced.
	// +optional
	Done int `json:"done"`

	// inFlight is the number of nodes that are being drained or deleted, or whose replacement is awaited.
	// +optional
	InFlight int `json:"inFlight"`

	// remaining is the number of old nodes that are untouched.
	// +optional
	Remaining int `json:"remaining"`

	// warnings names the labels and taints that were set by hand, and that new nodes will lack, and a CoreDNS that keeps its image.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=1024
	Warnings []string `json:"warnings,omitempty"`

	// startTime is when the cycle was taken up. It fails 30 days later.
	StartTime metav1.Time `json:"startTime"`

	// endTime is when the cycle ended.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`

	// estimatedEndTime is when the cycle will end at its present pace.
	// +optional
	EstimatedEndTime *metav1.Time `json:"estimatedEndTime,omitempty"`

	// pace is where the estimate counts from: the start, or the end of the latest pause.
	// +optional
	Pace *CycleMark `json:"pace,omitempty"`

	// awaited is when a new machine last became healthy, while more are awaited. The deadline for those counts from then.
	// +optional
	Awaited *CycleMark `json:"awaited,omitempty"`
}

// CycleMark is a count of nodes at a moment.
type CycleMark struct {
	// time is the moment.
	Time metav1.Time `json:"time"`

	// nodes is the count.
	Nodes int `json:"nodes"`
}

// Active is true until a cycle has ended. It is false for nil.
func (c *CycleStatus) Active() bool { return c != nil && c.EndTime == nil }
