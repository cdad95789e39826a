package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RepairAnnotation asks for one repair, when it is set to "true" on a Node or its Machine.
const RepairAnnotation = "update.shturval.dev/repair-machine"

// AllowVolumeLossAnnotation lets a repair or a cycle delete a machine that has the only copy of a volume, when it is set to "true" on the Node or its Machine.
const AllowVolumeLossAnnotation = "update.shturval.dev/allow-volume-loss"

// AutoRepair says when a node counts as unhealthy. What a pool leaves out is as in the ShturvalUpdate.
type AutoRepair struct {
	// enabled has unhealthy nodes replaced. In the ShturvalUpdate, false turns that off for every pool,
	// and the periodic health checks too unless healthChecks.enabled is set. A repair that is asked for by hand always works. Defaults to true.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// notReady is how long a node may be not Ready. Defaults to 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	NotReady *metav1.Duration `json:"notReady,omitempty"`

	// diskPressure is how long a node may have DiskPressure. Defaults to 30m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	DiskPressure *metav1.Duration `json:"diskPressure,omitempty"`

	// machineUnavailable is how long a machine that was provisioned may be unavailable. Defaults to 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	MachineUnavailable *metav1.Duration `json:"machineUnavailable,omitempty"`

	// machineNotStarted is how long a new machine may take to become available. Defaults to 30m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	MachineNotStarted *metav1.Duration `json:"machineNotStarted,omitempty"`

	// nodeMissing is how long an available machine may have no node. Defaults to 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	NodeMissing *metav1.Duration `json:"nodeMissing,omitempty"`

	// forceDrainAfter is how long the drain of a repair may take before its pods are deleted, past their budgets.
	// Without it that is 1h, and pods that are Ready on a Ready node keep their budgets.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	ForceDrainAfter *metav1.Duration `json:"forceDrainAfter,omitempty"`
}

// On is true unless enabled is false.
func (a AutoRepair) On() bool { return a.Enabled == nil || *a.Enabled }

// The causes of a repair.
const (
	CauseNotReady           = "NotReady"
	CauseDiskPressure       = "DiskPressure"
	CauseMachineUnavailable = "MachineUnavailable"
	CauseMachineNotStarted  = "MachineNotStarted"
	CauseNodeMissing        = "NodeMissing"
	CauseRequested          = "Requested"
)

// RepairState says how far a repair is. Later versions may add states.
// +kubebuilder:validation:MaxLength=32
type RepairState string

// The states of a repair. One that has Failed becomes Completed if its replacement comes after all.
const (
	RepairRunning   RepairState = "Running"
	RepairCompleted RepairState = "Completed"
	RepairFailed    RepairState = "Failed"
	RepairCalledOff RepairState = "CalledOff"
)

// The reasons of the events on a Node and its Machine.
const (
	ReasonRepairStarted   = "RepairStarted"
	ReasonRepairCompleted = "RepairCompleted"
	ReasonRepairFailed    = "RepairFailed"
	ReasonRepairCalledOff = "RepairCalledOff"

	// These say why an unhealthy node is not repaired now.
	ReasonRepairDisabled      = "RepairDisabled"
	ReasonRepairQueued        = "RepairQueued"
	ReasonRepairLimitReached  = "RepairLimitReached"
	ReasonTooManyUnhealthy    = "TooManyUnhealthy"
	ReasonOutageEnding        = "OutageEnding"
	ReasonReplacementsFailing = "ReplacementsFailing"
	ReasonNodeBusy            = "NodeBusy"
	ReasonQuorumAtRisk        = "QuorumAtRisk"
	ReasonNoMachine           = "NoMachine"
	ReasonNotReplaceable      = "NotReplaceable"
	ReasonLocalVolumes        = "LocalVolumes"
	ReasonMachineHealthCheck  = "MachineHealthCheck"
)

// Repair is the replacement of one machine.
type Repair struct {
	// machine is the name of the Machine.
	// +kubebuilder:validation:MaxLength=253
	Machine string `json:"machine"`

	// node is the name of its node, if it had one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node,omitempty"`

	// cause is NotReady, DiskPressure, MachineUnavailable, MachineNotStarted, NodeMissing or Requested.
	// +kubebuilder:validation:MaxLength=64
	Cause string `json:"cause"`

	// state is Running, Completed, Failed or CalledOff.
	State RepairState `json:"state"`

	// message says what the repair waits for, or how it ended.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// startTime is when the repair began.
	StartTime metav1.Time `json:"startTime"`
}

// HeldRepair is a node or machine that is due for a repair, and does not get it now.
type HeldRepair struct {
	// name is that of the node or, without one, of the Machine.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// requested is true if a person has asked for the repair.
	// +optional
	Requested bool `json:"requested,omitempty"`

	// reason is such as TooManyUnhealthy.
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// message says what is wrong with it, and why it is not repaired.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// RepairStatus shows the repairs of a pool, or of the cluster.
type RepairStatus struct {
	// recent lists the latest repairs, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Recent []Repair `json:"recent,omitempty"`

	// held lists the first nodes that are due for a repair, and do not get it now.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Held []HeldRepair `json:"held,omitempty"`
}

// HealthChecks holds the settings of the periodic health checks.
type HealthChecks struct {
	// enabled runs the checks. Without it, they follow autoRepair.enabled, which defaults to true.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`
}

// HealthChecksOn is true if the periodic health checks run.
func (s ShturvalUpdateSpec) HealthChecksOn() bool {
	if s.HealthChecks.Enabled != nil {
		return *s.HealthChecks.Enabled
	}
	return s.AutoRepair.On()
}
