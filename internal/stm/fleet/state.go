package fleet

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// State is where a cluster stands on its way to the fleet's version.
type State string

// These let a rollout go on.
const (
	// Done is on the version, or past it.
	Done State = "Done"
	// NotStarted waits for its turn.
	NotStarted State = "NotStarted"
	// Updating is followed, whoever has started it.
	Updating State = "Updating"
	// FailedBefore had failed when the rollout began, and may have been fixed since.
	FailedBefore State = "FailedBefore"
	// Retrying is a FailedBefore that is tried again.
	Retrying State = "Retrying"
)

// These stop it.
const (
	Failed    State = "Failed"
	Blocked   State = "Blocked"
	Paused    State = "Paused"
	Cancelled State = "Cancelled"
	// Refused does not take the request, as when the version is not on offer there.
	Refused State = "Refused"
	// Unreachable has an API server or an updater that does not answer, or has no updater.
	Unreachable State = "Unreachable"
	TimedOut    State = "TimedOut"
)

// Stops is true for a state that needs a person.
func (s State) Stops() bool {
	return !slices.Contains([]State{Done, NotStarted, Updating, FailedBefore, Retrying}, s)
}

// Settled is true once the updater has answered the spec, and has come to rest or to a halt.
func Settled(u *v1.ShturvalUpdate) bool {
	return admin.Answered(u) && u.Status.Phase != v1.PhaseUpdating &&
		(u.Status.Phase == v1.PhaseFailed || report.Of(u.Status.Conditions).Reason != v1.ReasonRetrying)
}

// Progress says in a line what the updater does, or why it does nothing.
func Progress(u *v1.ShturvalUpdate) string {
	switch outcome := report.Of(u.Status.Conditions); {
	case !admin.Answered(u):
		return "Waiting for the updater to answer"
	case outcome.IsStalled(), outcome.Reason == v1.ReasonRetrying:
		return outcome.Reason + ": " + outcome.Message
	default:
		return outcome.Message
	}
}

// aim is the version that a cluster is headed for, or is halfway to.
func aim(u *v1.ShturvalUpdate) string {
	if u.Status.Target != nil {
		return u.Status.Target.Version
	}
	return u.Status.Floor
}

// judge says what a cluster's status means for a rollout that has not touched it.
// What a person has decided there stands: a pause, a cancel, or a later version.
func judge(u *v1.ShturvalUpdate, version string) (State, string) {
	s := u.Status
	requested, later := s.Target != nil && s.Target.Version == version, versionmap.Older(version, aim(u))
	switch {
	case s.CurrentVersion == version:
		return Done, "Was on " + version + " already"
	case versionmap.Older(version, s.CurrentVersion):
		return Done, "Is past " + version
	case s.CurrentVersion == "":
		return Unreachable, strings.TrimSuffix("The updater has not reported the installed version. "+report.Of(s.Conditions).Message, ". ")
	case u.Spec.Paused:
		return Paused, "Updates are paused"
	case !Settled(u):
		return Updating, Progress(u)
	case later:
		return Refused, fmt.Sprintf("It is on its way to %s, and is not turned back. %s", aim(u), Progress(u))
	case requested && s.Phase == v1.PhaseFailed:
		return FailedBefore, Progress(u)
	case !requested && (strings.TrimPrefix(u.Spec.CancelVersion, "v") == version || slices.Contains(s.Cancelled, version)):
		return Cancelled, "The update to " + version + " was cancelled"
	}
	return NotStarted, ""
}

// conclude says how the update that a rollout has followed has ended. ours is true if the rollout has asked for it.
func conclude(u *v1.ShturvalUpdate, version string, ours bool) (State, string) {
	state, message := judge(u, version)
	switch {
	case state == Done:
		return Done, "Updated to " + u.Status.CurrentVersion
	case !Settled(u) && state != Paused:
		return Updating, Progress(u)
	case state == Paused, state == Cancelled:
		return state, message
	case u.Status.Phase == v1.PhaseFailed:
		return Failed, Progress(u)
	case u.Status.Phase == v1.PhaseBlocked:
		return Blocked, Progress(u)
	case state == NotStarted && (ours || u.Status.Phase == v1.PhaseCancelled):
		return Cancelled, "Somebody has changed the request. " + Progress(u)
	}
	return state, message
}
