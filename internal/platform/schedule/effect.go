package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Snapshot is a cluster at a moment, as its objects show it.
type Snapshot struct {
	Update  *v1.ShturvalUpdate
	Channel v1.ShturvalUpdateChannelStatus
	Now     time.Time
}

// Cluster is where it stands, and what it is offered.
func (at Snapshot) Cluster() Cluster {
	s := at.Update.Status
	return NewCluster(s.CurrentVersion, s.Floor, s.Cancelled, at.Channel)
}

// Course is what the schedules have the updater do, unless updates are paused.
type Course struct {
	// Target is zero if there is none. That of an update which has begun has its start time.
	Target v1.Target
	// Hold says why that update waits. It is zero if it goes on.
	Hold report.Outcome
}

// Course foretells the updater's next reconcile. An update by hand has no schedule, and no hold.
func (set Set) Course(at Snapshot) Course {
	u, c := at.Update, at.Cluster()
	target, unfinished := u.Status.Target, c.Floor != c.Current
	if target != nil && target.Schedule == "" {
		return Course{Target: *target}
	}
	if target != nil && target.StartTime != nil {
		if under, exists := set.Find(target.Schedule); unfinished || !exists || under.Covers(c.Current, target.Version) {
			course := Course{Target: *target}
			if strings.TrimPrefix(u.Spec.IgnoreWindowFor, "v") != target.Version {
				running := unfinished && (u.Status.Phase == v1.PhaseUpdating || u.Status.Phase == v1.PhaseFailed)
				course.Hold = set.Hold(target.Schedule, running, at.Now)
			}
			return course
		}
	}
	due, _ := set.Due(c, at.Now)
	return Course{Target: due}
}

func (c Course) held() bool { return c.Hold.Reason != "" }

// Effect is what a change of a schedule sets going or stops.
type Effect struct {
	Text string
	// Indirect is true if the change lets something else go on: another schedule, or an update that was waiting.
	Indirect bool
}

// ForOutdatedNodes names the schedule under which the outdated nodes would be updated now, but for a pause, or returns "".
func (set Set) ForOutdatedNodes(at Snapshot) string {
	if outdated := at.Update.Status.LateNodes; outdated == nil || outdated.Failed {
		return ""
	}
	return set.OpenNow(at.Now)
}

// Effects compares the schedules before and after the one of a name is added, changed or deleted.
func Effects(before, after Set, name string, at Snapshot) []Effect {
	var effects []Effect
	if !at.Update.Spec.Paused {
		was, will := before.Course(at), after.Course(at)
		effects = onUpdate(was, will, name, at.Update.Status.CurrentVersion)
		outdated, open := at.Update.Status.LateNodes, after.ForOutdatedNodes(at)
		if open != "" && will.Target.Version == "" && before.OpenNow(at.Now) == "" {
			effects = append(effects, Effect{fmt.Sprintf("The outdated nodes would be updated right now, under %s: %s", called(open, name), report.Names(outdated.Names)), open != name})
		}
	}
	return append(effects, thawed(before, after, name, at.Now)...)
}

func onUpdate(was, will Course, name, current string) (effects []Effect) {
	version, under := will.Target.Version, will.Target.Schedule
	if was.Target.StartTime != nil && will.Target.StartTime == nil {
		effects = append(effects, Effect{Text: fmt.Sprintf("The update to %s would end on %s", was.Target.Version, current)})
	}
	switch {
	case version == "":
	case version != was.Target.Version:
		text := fmt.Sprintf("The update to %s would start right now, under %s", version, called(under, name))
		if !(Schedule{}).Covers(current, version) {
			text += ". It is a new minor version"
		}
		effects = append(effects, Effect{text, under != name})
	case was.held() && !will.held():
		effects = append(effects, Effect{fmt.Sprintf("The paused update to %s would go on right now", version), true})
	case will.held() && !was.held():
		effects = append(effects, Effect{Text: fmt.Sprintf("The update to %s would be paused, as %s", version, will.Hold.Message)})
	}
	return effects
}

// thawed names each freeze in which a schedule gets a chance. What is on offer now does not count, as a release may come any day.
func thawed(before, after Set, name string, now time.Time) (effects []Effect) {
	for _, f := range slices.Backward(before.freezes) {
		from := now
		if f.start.After(now) {
			from = f.start
		}
		var freed []string
		for _, s := range after.schedules {
			if chance := after.NextChance(s, from); !chance.IsZero() && chance.Before(f.end) {
				freed = append(freed, called(s.Name, name))
			}
		}
		if len(freed) > 0 {
			effects = append(effects, Effect{fmt.Sprintf("The freeze from %s to %s (%s) would no longer hold back %s", f.From, f.To, f.Reason, report.Names(freed)), true})
		}
	}
	return effects
}

func called(schedule, changed string) string {
	if schedule == changed {
		return "this schedule"
	}
	return "schedule " + schedule
}
