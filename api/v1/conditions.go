package v1

// Every kind has these three conditions. They share one reason and one message.
const (
	// ConditionReady is true when the object has reached what its spec asks for.
	ConditionReady = "Ready"
	// ConditionReconciling is true while the updater works on the object, or waits to try again.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when a person has to act.
	ConditionStalled = "Stalled"
)

// Reasons about what a registry offers. A ShturvalUpdate repeats them when they keep it from starting.
const (
	ReasonUpToDate                = "UpToDate"
	ReasonUpdatesAvailable        = "UpdatesAvailable"
	ReasonSuspended               = "Suspended"
	ReasonInvalidChannel          = "InvalidChannel"
	ReasonRegistryUnreachable     = "RegistryUnreachable"
	ReasonTLSFailed               = "TLSFailed"
	ReasonCredentialsRefused      = "CredentialsRefused"
	ReasonSignatureNotTrusted     = "SignatureNotTrusted"
	ReasonContentMismatch         = "ContentMismatch"
	ReasonContentUnreadable       = "ContentUnreadable"
	ReasonMapMissing              = "MapMissing"
	ReasonMapReplayed             = "MapReplayed"
	ReasonInstalledVersionUnknown = "InstalledVersionUnknown"
	ReasonTargetUnknown           = "TargetUnknown"
	ReasonReleaseMissing          = "ReleaseMissing"
	ReasonReleaseIncomplete       = "ReleaseIncomplete"
	ReasonReleaseWithdrawn        = "ReleaseWithdrawn"
	ReasonNoRoute                 = "NoRoute"
	ReasonDowngradeRefused        = "DowngradeRefused"
)

// Reasons of a ShturvalUpdate.
const (
	ReasonProgressing       = "Progressing"
	ReasonChecking          = "Checking"
	ReasonRetrying          = "Retrying"
	ReasonUpdateUnfinished  = "UpdateUnfinished"
	ReasonNotKubeadm        = "NotKubeadm"
	ReasonVersionSkew       = "VersionSkew"
	ReasonPlatformMissing   = "PlatformMissing"
	ReasonNodeNotReady      = "NodeNotReady"
	ReasonNodePodRefused    = "NodePodRefused"
	ReasonUnknownService    = "UnknownService"
	ReasonUpdaterTooOld     = "UpdaterTooOld"
	ReasonUpdaterNotStarted = "UpdaterNotStarted"
	ReasonHelmFailed        = "HelmFailed"
	ReasonChangedByHand     = "ChangedByHand"
	ReasonPaused            = "Paused"
	ReasonCancelled         = "Cancelled"
)

// Reasons of a ShturvalUpdateSchedule. A ShturvalUpdate repeats those that pause it.
const (
	ReasonWindowOpen      = "WindowOpen"
	ReasonWindowClosed    = "WindowClosed"
	ReasonFrozen          = "Frozen"
	ReasonInvalidSchedule = "InvalidSchedule"
)

// Reasons of a ShturvalNodeOperation. A ShturvalUpdate repeats those that make it fail.
const (
	ReasonWaiting        = "Waiting"
	ReasonCompleted      = "Completed"
	ReasonDrained        = "Drained"
	ReasonDrainBlocked   = "DrainBlocked"
	ReasonHostTaskFailed = "HostTaskFailed"
	ReasonNodeTimedOut   = "NodeTimedOut"
)

// Reasons of a ShturvalNodePool.
const (
	ReasonCounted      = "Counted"
	ReasonPoolsOverlap = "PoolsOverlap"
	ReasonInvalidPool  = "InvalidPool"
)
