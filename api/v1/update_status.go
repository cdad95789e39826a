package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Phase sums up a ShturvalUpdate in one word. Later versions may add phases.
// +kubebuilder:validation:MaxLength=32
type Phase string

const (
	// PhaseIdle means that there is nothing to do.
	PhaseIdle Phase = "Idle"
	// PhaseBlocked means that the update cannot start or go on, and changes nothing meanwhile.
	PhaseBlocked Phase = "Blocked"
	// PhaseUpdating means that a stage is running.
	PhaseUpdating Phase = "Updating"
	// PhasePaused means that the update waits for a window, or for spec.paused to be unset.
	PhasePaused Phase = "UpdatePaused"
	// PhaseCancelled means that spec.cancelVersion has ended the latest update.
	PhaseCancelled Phase = "Cancelled"
	// PhaseFailed means that a stage has failed. It goes on once the cause is fixed.
	PhaseFailed Phase = "Failed"
)

// StageName names one of the stages of a hop.
// +kubebuilder:validation:MaxLength=32
type StageName string

// The stages of a hop, in their order.
const (
	StageUpdater        StageName = "Updater"
	StageRemoveServices StageName = "RemoveServices"
	StageNodeConfig     StageName = "NodeConfig"
	StageKubernetes     StageName = "Kubernetes"
	StageServices       StageName = "Services"
)

// StageNames lists the stages of a hop, in their order. A later release may have more.
func StageNames() []StageName {
	return []StageName{StageUpdater, StageRemoveServices, StageNodeConfig, StageKubernetes, StageServices}
}

// StageState says how far a stage is. Later versions may add states.
// +kubebuilder:validation:MaxLength=32
type StageState string

// The states of a stage. A stage that had nothing to do is Skipped.
const (
	StageNotStarted StageState = "NotStarted"
	StageRunning    StageState = "Running"
	StageCompleted  StageState = "Completed"
	StageSkipped    StageState = "Skipped"
	StageFailed     StageState = "Failed"
)

// ShturvalUpdateStatus shows the installed version and the progress of an update.
type ShturvalUpdateStatus struct {
	// observedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Reconciling and Stalled, and TemplatesOutdated while that is true.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// phase is Idle, Blocked, Updating, UpdatePaused, Cancelled or Failed.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// currentVersion is the last platform version that was installed in full.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	CurrentVersion string `json:"currentVersion,omitempty"`

	// floor is the highest version whose installation has begun. No target may lie below it.
	// While it is above currentVersion, the hop to it is unfinished.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Floor string `json:"floor,omitempty"`

	// target is the version that was asked for and is not reached yet.
	// +optional
	Target *Target `json:"target,omitempty"`

	// route lists the hops of the running or the latest update.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	Route []Hop `json:"route,omitempty"`

	// stages shows the running or the latest hop, which is the one to floor.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Stages []Stage `json:"stages,omitempty"`

	// nodes counts the nodes in the Kubernetes stage of that hop.
	// +optional
	Nodes *NodeCounts `json:"nodes,omitempty"`

	// lateNodes shows the nodes that are behind currentVersion between updates, such as one that has joined on an older kubelet.
	// +optional
	LateNodes *LateNodes `json:"lateNodes,omitempty"`

	// preflight shows the checks that ran before the latest hop, or that keep it from starting.
	// +optional
	Preflight *Preflight `json:"preflight,omitempty"`

	// etcdSnapshots lists the snapshots that are kept on the control planes, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	EtcdSnapshots []EtcdSnapshot `json:"etcdSnapshots,omitempty"`

	// cancelled lists the versions above currentVersion whose update was cancelled or abandoned. No schedule starts them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	Cancelled []string `json:"cancelled,omitempty"`

	// health sums up the latest periodic health checks. "stm diagnose" shows their problems.
	// +optional
	Health *Health `json:"health,omitempty"`

	// repairs shows the repairs of all nodes, in a pool or not.
	// +optional
	Repairs RepairStatus `json:"repairs,omitzero"`

	// history lists the latest hops, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	History []HistoryEntry `json:"history,omitempty"`
}

// LateNodes are the nodes that lack the Kubernetes version or the host changes of the installed release.
type LateNodes struct {
	// count is their number.
	Count int `json:"count"`

	// names lists the first of them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=253
	Names []string `json:"names"`

	// failed is true while the work on one of them needs a person. No other is begun meanwhile.
	// +optional
	Failed bool `json:"failed,omitempty"`

	// message says what is being done, or when it will be.
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message"`
}

// Health is the result of one run of the health checks.
type Health struct {
	// time is when they ran.
	Time metav1.Time `json:"time"`

	// failed names the checks that have found a problem.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Failed []string `json:"failed,omitempty"`

	// unknown names those that could not look everywhere.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Unknown []string `json:"unknown,omitempty"`
}

// Target is where an update is headed.
type Target struct {
	// version is the platform version.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// schedule names the ShturvalUpdateSchedule that chose the version. It is empty for an update by hand.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Schedule string `json:"schedule,omitempty"`

	// startTime is when the first hop of a scheduled update began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
}

// EtcdSnapshot is a verified snapshot of etcd, saved before the control plane of its node was changed.
type EtcdSnapshot struct {
	// node is the node whose disk holds it.
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// path is the file on that node.
	// +kubebuilder:validation:MaxLength=512
	Path string `json:"path"`

	// size is that of the file, in bytes.
	Size int64 `json:"size"`

	// sha256 is the file's checksum, as sha256sum prints it.
	// +kubebuilder:validation:MaxLength=64
	SHA256 string `json:"sha256"`

	// revision is the latest etcd revision in it.
	Revision int64 `json:"revision"`

	// time is when it was saved.
	Time metav1.Time `json:"time"`
}

// Hop is one release on a route.
type Hop struct {
	// version is the platform version.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// kubernetes is the Kubernetes version that it runs on.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Kubernetes string `json:"kubernetes,omitempty"`

	// digest pins the signed release. Nothing else is installed under this version.
	// +kubebuilder:validation:MaxLength=160
	Digest string `json:"digest"`
}

// Stage is one of the five stages of a hop.
type Stage struct {
	// name is Updater, RemoveServices, NodeConfig, Kubernetes or Services.
	Name StageName `json:"name"`

	// state is NotStarted, Running, Completed, Skipped or Failed.
	State StageState `json:"state"`

	// message says what the stage does, did or waits for.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`

	// startTime is when the stage began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// completionTime is when the stage was completed or skipped.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// NodeCounts counts nodes.
type NodeCounts struct {
	// total is the number of nodes in the cluster.
	Total int `json:"total"`

	// updated is the number of nodes that are on the hop's Kubernetes version, or past it.
	Updated int `json:"updated"`
}

// HopResult says how a hop ended.
// +kubebuilder:validation:MaxLength=32
type HopResult string

const (
	// HopUnfinished is the result of the hop that has begun and not ended.
	HopUnfinished HopResult = "Unfinished"
	// HopCompleted means that the release was installed in full.
	HopCompleted HopResult = "Completed"
	// HopSuperseded means that a hop to a later version took over halfway.
	HopSuperseded HopResult = "Superseded"
)

// HistoryEntry records one hop.
type HistoryEntry struct {
	Hop `json:",inline"`

	// from is the version that was installed before.
	// +kubebuilder:validation:MaxLength=128
	From string `json:"from"`

	// result is Unfinished, Completed or Superseded.
	Result HopResult `json:"result"`

	// startTime is when the hop began.
	StartTime metav1.Time `json:"startTime"`

	// endTime is when the hop ended.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
}
