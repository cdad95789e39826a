package update

import (
	"fmt"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

type action int

const (
	// standStill calls off all work that can be.
	standStill action = iota
	// awaitWindow is standStill that nobody has asked for, so a node that has failed matters more.
	awaitWindow
	planRoute
	runHop
)

// request is what the specs mean for a cluster now.
type request struct {
	action action
	// target is the version to head for, if there is one.
	target v1.Target
	// state explains why nothing runs.
	state state
}

// desiredState is all that decides where a cluster is headed. None of it is read from the registry,
// so a downgrade is refused whatever became of that.
type desiredState struct {
	// update is zero if the object is deleted.
	update    *v1.ShturvalUpdate
	record    *record.Record
	schedules schedule.Set
	channel   v1.ShturvalUpdateChannelStatus
	now       time.Time
}

func bare(version string) string { return strings.TrimPrefix(version, "v") }

// byHand returns the version that spec.version asks for, or the reason to refuse it. With neither, it asks for nothing.
func (w desiredState) byHand() (target string, refusal state) {
	spec, rec := w.update.Spec, w.record
	if spec.Version == "" {
		return "", state{}
	}
	_, floorErr := versionmap.ParseVersion(rec.Floor())
	switch _, err := versionmap.ParseVersion(spec.Version); {
	case err != nil:
		return "", blocked(v1.ReasonTargetUnknown, fmt.Sprintf("spec.version: %v", err))
	case floorErr != nil:
		return "", blocked(v1.ReasonInstalledVersionUnknown, fmt.Sprintf("The version record is damaged: %v", floorErr))
	}
	switch target = bare(spec.Version); {
	case versionmap.Older(target, rec.Floor()) && target != rec.Asked:
		return "", blocked(v1.ReasonDowngradeRefused, fmt.Sprintf(
			"Downgrade refused: %s is below %s, which this cluster has installed or begun to install; set spec.version to %[2]s or later", target, rec.Floor()))
	case versionmap.Older(target, rec.Floor()), target == rec.Current, target == bare(spec.CancelVersion), target == rec.Withdrawn && spec.CancelVersion != "":
		return "", state{}
	}
	return target, state{}
}

// note brings what the record remembers of requests up to date. classify relies on it.
func (w desiredState) note() {
	rec, spec := w.record, w.update.Spec
	_, unfinished := rec.Hop()
	if w.update.UID != "" {
		rec.Paused = spec.Paused
	}
	withdrawn := rec.Withdrawn
	// One field holds the latest cancel, and the next must not bring an earlier request back.
	if rec.Cancel(bare(spec.CancelVersion)); spec.CancelVersion == "" || rec.Withdrawn != bare(spec.Version) {
		rec.Withdrawn = ""
	}
	if bare(spec.Version) == bare(spec.CancelVersion) {
		rec.Withdrawn = bare(spec.Version)
	}
	byHand, _ := w.byHand()
	if byHand == "" && rec.Scheduled == nil && rec.Asked == rec.Target() {
		rec.Cancel(rec.Target())
	}
	if s := rec.Scheduled; s != nil {
		under, exists := w.schedules.Find(s.Schedule)
		switch {
		case s.Version == bare(spec.CancelVersion), s.Update != w.update.UID:
			rec.Cancel(s.Version)
			rec.Scheduled = nil
		// A request by hand takes over only once it runs, or is cancelled: one that is blocked may be taken back.
		case byHand != "" && byHand == rec.Target() && unfinished && !rec.Stopped, rec.Withdrawn != "" && rec.Withdrawn != withdrawn:
			rec.Scheduled = nil
		case !versionmap.Older(rec.Current, s.Version), !unfinished && exists && !under.Covers(rec.Current, s.Version):
			rec.Scheduled = nil
		}
	}
}

// target prefers a person's request to an update in progress, and that to a schedule's new choice.
func (w desiredState) target(byHand string) v1.Target {
	rec := w.record
	switch {
	case byHand != "":
		return v1.Target{Version: byHand}
	case rec.Scheduled != nil:
		return rec.Scheduled.Target
	case w.update.UID == "":
		return v1.Target{}
	}
	due, _ := w.schedules.Due(schedule.NewCluster(rec.Current, rec.Floor(), rec.Cancelled, w.channel), w.now)
	return due
}

func (w desiredState) classify() request {
	byHand, refusal := w.byHand()
	if refusal.phase != "" {
		return request{state: refusal}
	}
	target, rec, spec := w.target(byHand), w.record, w.update.Spec
	_, unfinished := rec.Hop()
	running := unfinished && !rec.Stopped
	switch {
	case target.Version == "":
		return request{state: w.atRest()}
	case spec.Paused:
		return request{standStill, target, state{v1.PhasePaused, report.Working(v1.ReasonPaused,
			fmt.Sprintf("The update to %s is paused; to go on: stm update resume", target.Version))}}
	case target.StartTime != nil && bare(spec.IgnoreWindowFor) != target.Version:
		if hold := w.schedules.Hold(target.Schedule, running, w.now); hold.Reason != "" {
			hold.Message = fmt.Sprintf("The update to %s is paused, as %s. To go on now: stm update resume", target.Version, hold.Message)
			return request{awaitWindow, target, state{v1.PhasePaused, hold}}
		}
	}
	if running && target.Version == rec.Target() {
		return request{action: runHop, target: target}
	}
	return request{action: planRoute, target: target}
}

// atRest is the state while nothing is asked for.
func (w desiredState) atRest() state {
	rec, cancelled := w.record, bare(w.update.Spec.CancelVersion)
	hop, unfinished := rec.Hop()
	switch {
	case unfinished && cancelled != "" && !versionmap.Older(cancelled, hop.Version):
		return state{v1.PhaseCancelled, report.Stalled(v1.ReasonCancelled,
			fmt.Sprintf("The update to %s is cancelled; to finish it, start %s or a later version", cancelled, hop.Version))}
	case unfinished:
		return blocked(v1.ReasonUpdateUnfinished, fmt.Sprintf(
			"The update from %s to %s has stopped halfway, as nothing asks for it any more; set spec.version to %[2]s or later", rec.Current, hop.Version))
	case versionmap.Older(rec.Current, cancelled):
		return state{v1.PhaseCancelled, report.Ready(v1.ReasonCancelled,
			fmt.Sprintf("The update to %s is cancelled. Version %s is installed, and nothing is half-updated", cancelled, rec.Current))}
	}
	message := fmt.Sprintf("Version %s is installed", rec.Current)
	if w.update.Spec.Paused {
		message += ". Updates are paused, so none starts; to allow them: stm update resume"
	}
	return state{v1.PhaseIdle, report.Ready(v1.ReasonUpToDate, message)}
}
