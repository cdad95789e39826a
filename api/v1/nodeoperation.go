package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ShturvalNodeOperation is the one piece of disruptive work on a node, and has the node's name.
// It only says which node and why: what runs on the host comes from the verified release of the running hop or, between updates, the installed one.
// Deleting it undoes its cordon, unless its task has failed, and puts its isolated pods back. If the node still needs the update, a new operation starts.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=nodeoperation,categories=shturval
// +kubebuilder:validation:XValidation:rule="self.metadata.name == self.spec.nodeName",message="an operation has the name of its node"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Step",type=string,JSONPath=`.status.step`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ShturvalNodeOperation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable; delete the operation instead"
	Spec ShturvalNodeOperationSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ShturvalNodeOperationStatus `json:"status,omitzero"`
}

// HostAnnotation is on a Node, and lists what releases have done to its host, such as "release=2.15.0,runc=1.3.0".
// A node that has all this from its image can be given the annotation when it joins.
const HostAnnotation = "update.shturval.dev/host"

// UnfinishedAnnotation is on a Node from the failure of a task that may have left it half changed until a task succeeds there,
// and outlasts the operation. The node counts as not updated whatever version it reports, keeps its cordon, and goes before any other.
const UnfinishedAnnotation = "update.shturval.dev/unfinished"

// OwedAnnotation is beside UnfinishedAnnotation where a later release has taken over from a wait for workloads.
// It lists those that were not back, as JSON. The node's next update waits for them too.
const OwedAnnotation = "update.shturval.dev/owed-workloads"

// The values of UnfinishedAnnotation name the task: "kubeadm upgrade apply", "kubeadm upgrade node", a new kubelet, or host changes alone.
const (
	UnfinishedFirstControlPlane = "first-control-plane"
	UnfinishedControlPlane      = "control-plane"
	UnfinishedKubelet           = "kubelet"
	UnfinishedHost              = "host"
)

// These are on the operation of an outdated node.
const (
	// ChecksAnnotation is written by the updater: "Passed", or the reason and the message of what keeps the node from being updated.
	ChecksAnnotation = "update.shturval.dev/checks"
	// WaiveAnnotation lifts health checks for this node alone, such as "Drains,DiskSpace".
	WaiveAnnotation = "update.shturval.dev/waive"
)

// OperationReason says why a node is worked on.
// +kubebuilder:validation:Enum=Update;Maintenance;Replace;Repair
type OperationReason string

const (
	// OperationUpdate brings a node to the release of the running hop or, between updates, to the installed one.
	OperationUpdate OperationReason = "Update"
	// OperationMaintenance drains a node, and keeps it out until it is uncordoned and its workloads are back, or the operation is deleted.
	OperationMaintenance OperationReason = "Maintenance"
	// OperationReplace drains a node for its pool's cycle, which then has the machine deleted.
	OperationReplace OperationReason = "Replace"
	// OperationRepair drains a node, deletes its machine, and keeps its slot in the node budget until the replacement is there.
	// To ask for one, use RepairAnnotation.
	OperationRepair OperationReason = "Repair"
)

// ShturvalNodeOperationSpec says which node and why.
type ShturvalNodeOperationSpec struct {
	// nodeName is the name of the node.
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName"`

	// nodeUID tells the node from a later one of the same name.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	NodeUID types.UID `json:"nodeUID"`

	// reason is Update, Maintenance, Replace or Repair.
	Reason OperationReason `json:"reason"`
}

// Step says how far an operation is. Later versions may add steps.
// +kubebuilder:validation:MaxLength=32
type Step string

// An operation waits in StepPending until it is admitted. Then it either saves a snapshot of etcd and
// upgrades the node's control plane, or drains the node and updates its kubelet. An outdated node begins with
// StepPreparing. Maintenance stays in StepDrained.
// A node that is replaced goes on from there to StepDeletingMachine.
// Each ends with StepAwaitingWorkloads, unless its workloads are back by then.
const (
	StepPending               Step = "Pending"
	StepPreparing             Step = "Preparing"
	StepSavingSnapshot        Step = "SavingSnapshot"
	StepUpgradingControlPlane Step = "UpgradingControlPlane"
	StepVerifyingControlPlane Step = "VerifyingControlPlane"
	StepDraining              Step = "Draining"
	StepDrained               Step = "Drained"
	StepUpdatingKubelet       Step = "UpdatingKubelet"
	StepVerifyingKubelet      Step = "VerifyingKubelet"
	StepDeletingMachine       Step = "DeletingMachine"
	StepAwaitingReplacement   Step = "AwaitingReplacement"
	StepAwaitingWorkloads     Step = "AwaitingWorkloads"
	StepCompleted             Step = "Completed"
)

// Admitted is true while an operation holds a place in the node budget.
func (s Step) Admitted() bool { return s != "" && s != StepPending && s != StepCompleted }

// ChangesHost is true from the moment at which the work on a node can no longer be called off, until it is done.
func (s Step) ChangesHost() bool {
	return s == StepUpgradingControlPlane || s == StepVerifyingControlPlane || s == StepUpdatingKubelet || s == StepVerifyingKubelet ||
		s == StepAwaitingWorkloads || s.RemovesMachine()
}

// RemovesMachine is true from the moment at which a node's machine is given up, until the work is done.
func (s Step) RemovesMachine() bool { return s == StepDeletingMachine || s == StepAwaitingReplacement }

// ShturvalNodeOperationStatus shows the step, what blocks it, and what must be undone.
type ShturvalNodeOperationStatus struct {
	// observedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Reconciling and Stalled. A stalled operation stops the rollout.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// step is Pending, Preparing, SavingSnapshot, UpgradingControlPlane, VerifyingControlPlane, Draining, Drained,
	// UpdatingKubelet, VerifyingKubelet, DeletingMachine, AwaitingReplacement, AwaitingWorkloads or Completed.
	// +optional
	Step Step `json:"step,omitempty"`

	// stepStartTime is when the step began. Its deadline is counted from then.
	// +optional
	StepStartTime *metav1.Time `json:"stepStartTime,omitempty"`

	// healthySince is when the node was first seen Ready on the new version. The soak is counted from then.
	// +optional
	HealthySince *metav1.MicroTime `json:"healthySince,omitempty"`

	// late is true if the operation began between updates, and so brings the node to the installed release.
	// +optional
	Late bool `json:"late,omitempty"`

	// cordoned is true while the node is cordoned by this operation. An administrator's cordon does not count, and stays.
	// +optional
	Cordoned bool `json:"cordoned,omitempty"`

	// task is what it takes to judge the task on the host, and to repeat it.
	// +optional
	Task HostTask `json:"task,omitzero"`

	// machine is the one that is replaced.
	// +optional
	Machine *ReplacedMachine `json:"machine,omitempty"`

	// etcdSnapshot is the snapshot that was saved before the control plane was changed.
	// +optional
	EtcdSnapshot *EtcdSnapshot `json:"etcdSnapshot,omitempty"`

	// workloads is how the node's workloads stood before it was disrupted. It keeps its slot in the node budget until they are back to that.
	// +optional
	Workloads *WorkloadNote `json:"workloads,omitempty"`

	// blockers lists the first pods that the drain waits for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Blockers []DrainBlocker `json:"blockers,omitempty"`

	// drainNotes lists the workloads that were not isolated, and why.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	DrainNotes []DrainNote `json:"drainNotes,omitempty"`
}

// HostTask is what an operation knows of the task that changes its host.
type HostTask struct {
	// retries counts how often the update's spec.retry has had it repeated.
	// +optional
	Retries int `json:"retries,omitempty"`

	// lastHandledRetry is the value of spec.retry that was last seen.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	LastHandledRetry string `json:"lastHandledRetry,omitempty"`

	// firstControlPlane is true if it runs "kubeadm upgrade apply".
	// +optional
	FirstControlPlane bool `json:"firstControlPlane,omitempty"`

	// keepsKubelet is true if it only changes the host.
	// +optional
	KeepsKubelet bool `json:"keepsKubelet,omitempty"`

	// leftBehind is true if the node was seen short of the release after the task had failed. Only then does
	// its reaching the release show that somebody has finished the work by hand.
	// +optional
	LeftBehind bool `json:"leftBehind,omitempty"`
}

// ReplacedMachine is what an operation must know once its node and its Machine are gone.
type ReplacedMachine struct {
	// name is that of the Machine.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// uid tells the Machine from a later one of the same name.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	UID types.UID `json:"uid"`

	// owner is such as "MachineDeployment workers".
	// +kubebuilder:validation:MaxLength=320
	Owner string `json:"owner"`

	// pools names those in whose budget the node counts.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Pools []string `json:"pools,omitempty"`

	// successor is the node that a cycle has brought in its place, and on which its DaemonSets must be ready.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Successor string `json:"successor,omitempty"`

	// controlPlane is true if the node ran one.
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// ShturvalNodeOperationList is a list of operations.
//
// +kubebuilder:object:root=true
type ShturvalNodeOperationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShturvalNodeOperation `json:"items"`
}
