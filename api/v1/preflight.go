package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CheckName names one of the checks that run before a hop. Later versions may add checks.
// +kubebuilder:validation:MaxLength=64
type CheckName string

// The checks that cannot be waived.
const (
	CheckArtifacts         CheckName = "Artifacts"
	CheckPlatforms         CheckName = "Platforms"
	CheckUpdaterVersion    CheckName = "UpdaterVersion"
	CheckVersionSkew       CheckName = "VersionSkew"
	CheckControlPlaneReady CheckName = "ControlPlaneReady"
	CheckNodePods          CheckName = "NodePods"
	CheckMachines          CheckName = "Machines"
)

// The health checks, which spec.waive can lift.
const (
	CheckNodesReady      CheckName = "NodesReady"
	CheckNodesPull       CheckName = "NodesPull"
	CheckImageRepository CheckName = "ImageRepository"
	CheckEtcdSnapshot    CheckName = "EtcdSnapshot"
	CheckDrains          CheckName = "Drains"
	CheckRemovedAPIs     CheckName = "RemovedAPIs"
	CheckServiceNames    CheckName = "ServiceNames"
	CheckHelmReleases    CheckName = "HelmReleases"
	CheckChartValues     CheckName = "ChartValues"
	CheckChartImages     CheckName = "ChartImages"
	CheckChartObjects    CheckName = "ChartObjects"
	CheckChartKubernetes CheckName = "ChartKubernetes"
	CheckStaticPods      CheckName = "StaticPods"
	CheckKubeletSettings CheckName = "KubeletSettings"
	CheckRemovedSettings CheckName = "RemovedSettings"
	CheckEtcdVersion     CheckName = "EtcdVersion"
	CheckKubeadmAddons   CheckName = "KubeadmAddons"
	CheckDiskSpace       CheckName = "DiskSpace"
	CheckCgroups         CheckName = "Cgroups"
	CheckRuntime         CheckName = "Runtime"
)

// CheckBinaryTrial is the trial of the new binaries on each node's own settings, before the first node is changed.
// It needs a privileged pod, and so is no part of a plan. spec.waive can lift it.
const CheckBinaryTrial CheckName = "BinaryTrial"

// CheckWithdrawal finds that the release of an unfinished hop has been withdrawn, or cannot tell, and is listed only then. spec.waive can lift it.
const CheckWithdrawal CheckName = "Withdrawal"

// The names of the problems that only the checks find. The first problem is the reason of a blocked ShturvalUpdate.
const (
	ReasonCheckUnknown          = "CheckUnknown"
	ReasonNodeCannotPull        = "NodeCannotPull"
	ReasonImageRepositoryWrong  = "ImageRepositoryWrong"
	ReasonExternalEtcd          = "ExternalEtcd"
	ReasonSnapshotWouldBeLost   = "SnapshotWouldBeLost"
	ReasonBudgetExhausted       = "BudgetExhausted"
	ReasonSeveralBudgets        = "SeveralBudgets"
	ReasonNoController          = "NoController"
	ReasonLocalData             = "LocalData"
	ReasonIsolationRequired     = "IsolationRequired"
	ReasonSolvedByIsolation     = "SolvedByIsolation"
	ReasonOperatorBudget        = "OperatorBudget"
	ReasonWhollyDown            = "WhollyDown"
	ReasonWouldNotReturn        = "WouldNotReturn"
	ReasonDownTogether          = "DownTogether"
	ReasonJobRunning            = "JobRunning"
	ReasonDoNotDisrupt          = "DoNotDisrupt"
	ReasonNodeInMaintenance     = "NodeInMaintenance"
	ReasonRemovedAPIInUse       = "RemovedAPIInUse"
	ReasonRemovedAPIInManifest  = "RemovedAPIInManifest"
	ReasonHelmReleasePending    = "HelmReleasePending"
	ReasonOtherChart            = "OtherChart"
	ReasonObjectNotManaged      = "ObjectNotManaged"
	ReasonChartBehind           = "ChartBehind"
	ReasonChartDoesNotRender    = "ChartDoesNotRender"
	ReasonImageNotInRelease     = "ImageNotInRelease"
	ReasonImmutableField        = "ImmutableField"
	ReasonObjectRefused         = "ObjectRefused"
	ReasonPodsRefused           = "PodsRefused"
	ReasonStoredVersionDropped  = "StoredVersionDropped"
	ReasonNotTried              = "NotTried"
	ReasonCRDLeftAlone          = "CRDLeftAlone"
	ReasonJobKept               = "JobKept"
	ReasonDataKept              = "DataKept"
	ReasonSizeKept              = "SizeKept"
	ReasonEditOverwritten       = "EditOverwritten"
	ReasonInstalledElsewhere    = "InstalledElsewhere"
	ReasonNotCovered            = "NotCovered"
	ReasonKubernetesUnsupported = "KubernetesUnsupported"
	ReasonStaticPodEdited       = "StaticPodEdited"
	ReasonKubeletEdited         = "KubeletEdited"
	ReasonFlexVolumeDropped     = "FlexVolumeDropped"
	ReasonFeatureGateRemoved    = "FeatureGateRemoved"
	ReasonFeatureGateLocked     = "FeatureGateLocked"
	ReasonFlagRemoved           = "FlagRemoved"
	ReasonKubeadmConfigTooOld   = "KubeadmConfigTooOld"
	ReasonBehaviorChanges       = "BehaviorChanges"
	ReasonEtcdWouldNotStart     = "EtcdWouldNotStart"
	ReasonEtcdMinorSkipped      = "EtcdMinorSkipped"
	ReasonEtcdPatchLow          = "EtcdPatchLow"
	ReasonAddonLeftAlone        = "AddonLeftAlone"
	ReasonAddonImageOnly        = "AddonImageOnly"
	ReasonBinariesNotTried      = "BinariesNotTried"
	ReasonRemovedAPIStored      = "RemovedAPIStored"
	ReasonDiskSpaceLow          = "DiskSpaceLow"
	ReasonCgroupV1              = "CgroupV1"
	ReasonRuntimeTooOld         = "RuntimeTooOld"
)

// CheckResult is the outcome of a check. Later versions may add results.
// +kubebuilder:validation:MaxLength=32
type CheckResult string

const (
	// CheckPassed means that the check ran in full and found nothing.
	CheckPassed CheckResult = "Passed"
	// CheckFailed means that it found a problem, which blocks the update.
	CheckFailed CheckResult = "Failed"
	// CheckWaived means that it did not pass, and spec.waive lifts it.
	CheckWaived CheckResult = "Waived"
	// CheckUnknown means that it found no problem, but could not look everywhere.
	CheckUnknown CheckResult = "Unknown"
	// CheckSkipped means that the route changes nothing that it is about.
	CheckSkipped CheckResult = "Skipped"
)

// Waiver lifts one health check for one target.
type Waiver struct {
	// check is the name of a health check, such as "Drains".
	// +kubebuilder:validation:XValidation:rule="!(self in ['Artifacts', 'Platforms', 'UpdaterVersion', 'VersionSkew', 'ControlPlaneReady', 'NodePods', 'Machines'])",message="this check cannot be waived; fix what it reports"
	Check CheckName `json:"check"`

	// version is the target of the update, such as "2.15.0". The waiver holds for each hop on the way there.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$`
	Version string `json:"version"`
}

// Preflight is the result of the checks.
type Preflight struct {
	// version is the target that was checked.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// time is when the checks first gave this result.
	Time metav1.Time `json:"time"`

	// checks lists every check.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Checks []Check `json:"checks"`
}

// Check is the result of one check.
type Check struct {
	// name is what spec.waive calls the check.
	Name CheckName `json:"name"`

	// result is Passed, Failed, Waived, Unknown or Skipped.
	Result CheckResult `json:"result"`

	// waivable is true for a health check.
	// +optional
	Waivable bool `json:"waivable,omitempty"`

	// problems lists what was found, and then, with the reason CheckUnknown, what could not be looked at.
	// A status holds the first ten. "stm update plan" shows all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Problems []Problem `json:"problems,omitempty"`

	// notes lists what is worth knowing and blocks nothing, such as data that a drain loses. A status holds the first ten.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Notes []Problem `json:"notes,omitempty"`

	// omitted is the number of problems and notes that are not listed.
	// +optional
	Omitted int `json:"omitted,omitempty"`
}

// Problem is one finding of a check.
type Problem struct {
	// reason names the problem in one word, such as BudgetExhausted.
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// object is what has the problem, such as "Pod shop/cart-0".
	// +kubebuilder:validation:MaxLength=4096
	Object string `json:"object"`

	// message says what is wrong.
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message"`

	// remedy says what to do.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Remedy string `json:"remedy,omitempty"`
}

// RedirectsAnnotation is on a Node, and lists the registries whose redirect to the mirror an update has seen to there,
// such as "ghcr.io,quay.io=proved". "=proved" means that the node has pulled a service's image under that registry's name.
const RedirectsAnnotation = "update.shturval.dev/redirects"

// ReasonRedirectToBeAdded is the reason of a note: the update gives nodes a redirect before it changes a service.
const ReasonRedirectToBeAdded = "RedirectToBeAdded"
