package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WaitAnnotation, on a workload or on its pod template, has the value WaitOff for one that no node waits for.
const (
	WaitAnnotation = "update.shturval.dev/wait"
	WaitOff        = "off"
)

// ReasonWorkloadsNotBack is that of an operation whose workloads have not come back in time. A ShturvalUpdate and a pool repeat it.
const ReasonWorkloadsNotBack = "WorkloadsNotBack"

// WorkloadNote says how the workloads of a node stood before it was disrupted.
type WorkloadNote struct {
	// time is when that was.
	Time metav1.Time `json:"time"`

	// items lists those that had a Ready pod on the node. Each is dropped once it is back.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=512
	Items []NotedWorkload `json:"items,omitempty"`
}

// List returns the items. A nil note has none.
func (n *WorkloadNote) List() []NotedWorkload {
	if n == nil {
		return nil
	}
	return n.Items
}

// Empty is true if nothing is waited for.
func (n *WorkloadNote) Empty() bool { return len(n.List()) == 0 }

// NotedWorkload is how one workload stood.
type NotedWorkload struct {
	// group is the API group of its kind.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// kind is such as StatefulSet, or that of any other owner of pods.
	// +kubebuilder:validation:MaxLength=253
	Kind string `json:"kind"`

	// namespace is that of its pods.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the workload's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// ready is how many of its pods were Ready, with those that other nodes' work had taken. For a DaemonSet, only this node counts.
	Ready int `json:"ready"`

	// pods names the first that were Ready on this node.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	Pods []string `json:"pods"`

	// broken names the first that were not Ready, on any node. They are not waited for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=253
	Broken []string `json:"broken,omitempty"`

	// generation is that of a custom resource. One that has changed since may want fewer pods.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	// unproven is true for a DaemonSet whose pod had been Ready for less than the soak.
	// +optional
	Unproven bool `json:"unproven,omitempty"`

	// firstReady is when such a pod was Ready again. Its soak is counted from then, even if it flaps.
	// +optional
	FirstReady *metav1.Time `json:"firstReady,omitempty"`

	// waitingFor says why it is not back, for the first 20 items.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	WaitingFor string `json:"waitingFor,omitempty"`
}

// CycleSetback is why a cycle begins no further node.
type CycleSetback struct {
	// reason is that of the operation which has stalled, such as WorkloadsNotBack.
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// message is that operation's.
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message"`
}
