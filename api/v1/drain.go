package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// IsolationAnnotation, on a Deployment or on any pod template, says how a drain treats the pods.
// IsolationOff evicts them as usual. IsolationRequired blocks the drain where they cannot be isolated.
const (
	IsolationAnnotation = "update.shturval.dev/isolation"
	IsolationOff        = "off"
	IsolationRequired   = "required"
)

// DrainSettings says how the nodes of a cluster are drained.
type DrainSettings struct {
	// timeout is how long a drain may take before onTimeout applies, and how long it lets a Job finish. Defaults to 30m.
	// +optional
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	DrainOptions `json:",inline"`
}

// PoolDrainSettings says how the nodes of a pool are drained. What it leaves out is as in the ShturvalUpdate.
type PoolDrainSettings struct {
	// timeout is how long a drain may take before onTimeout applies.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	DrainOptions `json:",inline"`
}

// DrainOptions are the settings that a cluster and a pool have in common.
type DrainOptions struct {
	// isolation starts the replacement of a Deployment's pod, and waits for it, before the pod is evicted. Defaults to true.
	// +optional
	Isolation *bool `json:"isolation,omitempty"`

	// isolationTimeout is how long a replacement may take. If it has no node by then, the pod is put back and evicted as usual.
	// If it has one and is not available, the drain keeps the pod and stops.
	// Defaults to the Deployment's progressDeadlineSeconds, which is usually 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	IsolationTimeout *metav1.Duration `json:"isolationTimeout,omitempty"`

	// gracePeriod is how long an evicted pod gets to shut down, such as "2m". Defaults to each pod's own.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 2m"
	GracePeriod *metav1.Duration `json:"gracePeriod,omitempty"`

	// localData is Evict or Block, for a pod with an emptyDir volume, whose data is lost with it. Defaults to Evict.
	// +optional
	LocalData PodPolicy `json:"localData,omitempty"`

	// unmanagedPods is Evict or Block, for a pod without a controller, which nothing would replace. Defaults to Block.
	// +optional
	UnmanagedPods PodPolicy `json:"unmanagedPods,omitempty"`

	// onTimeout is Stop, to name what blocks the drain and keep trying, or Force, to delete
	// the pods that are left, past their budgets and these settings. Defaults to Stop.
	// +optional
	OnTimeout TimeoutPolicy `json:"onTimeout,omitempty"`
}

// PodPolicy says what a drain does about a kind of pod.
// +kubebuilder:validation:Enum=Evict;Block
type PodPolicy string

// The policies for pods.
const (
	PodsEvict PodPolicy = "Evict"
	PodsBlock PodPolicy = "Block"
)

// TimeoutPolicy says what a drain does at its timeout.
// +kubebuilder:validation:Enum=Stop;Force
type TimeoutPolicy string

// The policies at the timeout.
const (
	TimeoutStop  TimeoutPolicy = "Stop"
	TimeoutForce TimeoutPolicy = "Force"
)

// DrainBlocker is a pod that is still on a node that is being drained.
type DrainBlocker struct {
	// namespace is the pod's namespace.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the pod's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// cause says why it is still there.
	// +kubebuilder:validation:MaxLength=4096
	Cause string `json:"cause"`
}

// The reasons of a DrainNote.
const (
	ReasonNotIsolated     = "NotIsolated"
	ReasonIsolationFailed = "IsolationFailed"
	ReasonPodReturned     = "PodReturned"
	ReasonForced          = "Forced"
	ReasonAwaited         = "Awaited"
	ReasonInterrupted     = "Interrupted"
	// ReasonReplacementFailed is also the reason of the operation that it stops.
	ReasonReplacementFailed = "ReplacementFailed"
)

// DrainNote tells of a workload whose capacity a drain has not kept, that it has waited for, or whose pod it has left on the node.
type DrainNote struct {
	// workload is such as "StatefulSet shop/db".
	// +kubebuilder:validation:MaxLength=1024
	Workload string `json:"workload"`

	// reason is NotIsolated, IsolationFailed, ReplacementFailed, PodReturned, Awaited, Interrupted or Forced.
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// message says why.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	// time is when that happened.
	Time metav1.Time `json:"time"`
}
