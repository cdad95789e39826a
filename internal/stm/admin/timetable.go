package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

// Timetable is a cluster's schedules, with all that decides what they do.
type Timetable struct {
	schedule.Snapshot
	Schedules []v1.ShturvalUpdateSchedule
	// unseen is set for a user who may read the schedules, but not the update or the channel.
	unseen error
}

// Timetable reads it. An update or a channel that is absent starts nothing.
func (c Cluster) Timetable(ctx context.Context) (t Timetable, err error) {
	if t.Schedules, err = c.Schedules(ctx); err != nil {
		return t, err
	}
	u, ch := &v1.ShturvalUpdate{}, &v1.ShturvalUpdateChannel{}
	for _, object := range []client.Object{ch, u} {
		if err := client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}, object)); report.LacksPermission(err) {
			t.unseen = err
		} else if err != nil {
			return t, fmt.Errorf("read what the schedules would install: %w", err)
		}
	}
	t.Snapshot = schedule.Snapshot{Update: u, Channel: ch.Status, Now: time.Now()}
	return t, nil
}

// Find returns a copy of a schedule.
func (t Timetable) Find(name string) (*v1.ShturvalUpdateSchedule, error) {
	i := slices.IndexFunc(t.Schedules, func(s v1.ShturvalUpdateSchedule) bool { return s.Name == name })
	if i < 0 {
		return nil, noSchedule(name)
	}
	return t.Schedules[i].DeepCopy(), nil
}

func noSchedule(name string) error {
	return fmt.Errorf("the cluster has no schedule %q; see: stm schedule list", name)
}

// read parses schedules as the updater does. One without a zone has the updater's, which is not this machine's.
func (t Timetable) read(schedules []v1.ShturvalUpdateSchedule) schedule.Set {
	zone := "UTC"
	for _, s := range t.Schedules {
		if s.Spec.TimeZone == "" && s.Status.TimeZone != "" && s.Status.ObservedGeneration == s.Generation {
			if _, err := time.LoadLocation(s.Status.TimeZone); err == nil {
				zone = s.Status.TimeZone
			}
		}
	}
	schedules = slices.Clone(schedules)
	for i := range schedules {
		schedules[i].Spec.TimeZone = cmp.Or(schedules[i].Spec.TimeZone, zone)
	}
	return schedule.Read(schedules)
}

func (t Timetable) without(name string) []v1.ShturvalUpdateSchedule {
	return slices.DeleteFunc(slices.Clone(t.Schedules), func(s v1.ShturvalUpdateSchedule) bool { return s.Name == name })
}

// with returns the schedules once one is saved, and its name among them.
func (t Timetable) with(s *v1.ShturvalUpdateSchedule) (schedule.Set, string) {
	saved := *s
	saved.Name = cmp.Or(s.Name, s.GenerateName)
	return t.read(append(t.without(saved.Name), saved)), saved.Name
}

// Status foretells the updater's answer to a schedule that is saved.
func (t Timetable) Status(s *v1.ShturvalUpdateSchedule) (v1.ShturvalUpdateScheduleStatus, report.Outcome) {
	set, name := t.with(s)
	own, _ := set.Find(name)
	return set.Status(own, t.Cluster(), t.Update, t.Now)
}

// Effects are those of one change.
type Effects []schedule.Effect

// Terms has one for each effect.
func (e Effects) Terms() (terms Terms) {
	for _, effect := range e {
		terms = append(terms, effect.Text)
	}
	return terms
}

// Indirect is true if the change lets another schedule, or an update that was waiting, go on.
func (e Effects) Indirect() bool {
	return slices.ContainsFunc(e, func(effect schedule.Effect) bool { return effect.Indirect })
}

// Saving returns the effects of a schedule that is written over the one of its name, if there is one.
func (t Timetable) Saving(s *v1.ShturvalUpdateSchedule) Effects {
	after, name := t.with(s)
	return t.effects(after, name)
}

// Adding is Saving for a new schedule. One whose name is taken is not added, and so has none.
func (t Timetable) Adding(s *v1.ShturvalUpdateSchedule) Effects {
	if _, err := t.Find(s.Name); err == nil {
		return nil
	}
	return t.Saving(s)
}

// Deletion is the preview of one.
type Deletion struct {
	Spec    v1.ShturvalUpdateScheduleSpec
	Effects Effects
}

// Terms are all that is lost with the schedule, and the effects of that.
func (d Deletion) Terms() Terms {
	terms := TimingTerms(d.Spec)
	if d.Spec.MinReleaseAge != nil {
		terms.add("The schedule waits until a release is %s old", ShortDuration(d.Spec.MinReleaseAge))
	}
	for _, f := range d.Spec.Freezes {
		terms.add("The schedule has a freeze from %s to %s: %s", f.From, f.To, f.Reason)
	}
	return append(terms, d.Effects.Terms()...)
}

// Deleting previews a deletion, or refuses it as the API server would.
func (t Timetable) Deleting(name string) (Deletion, error) {
	s, err := t.Find(name)
	if err != nil {
		return Deletion{}, err
	}
	// The update knows first. The admission policy goes by the schedule's status, which follows.
	version := s.Status.UpdatingTo
	if target := t.Update.Status.Target; target != nil && target.Schedule == name && target.StartTime != nil {
		version = target.Version
	}
	if version != "" {
		return Deletion{}, fmt.Errorf("delete schedule %s: the update to %s runs under this schedule; wait for its end, or cancel it with: stm update cancel", name, version)
	}
	return Deletion{s.Spec, t.effects(t.read(t.without(name)), name)}, nil
}

func (t Timetable) effects(after schedule.Set, name string) Effects {
	effects := schedule.Effects(t.read(t.Schedules), after, name, t.Snapshot)
	if t.unseen != nil && after.OpenNow(t.Now) != "" {
		effects = append(effects, schedule.Effect{Text: "A window is open, and it cannot be seen whether an update would start: " + t.unseen.Error()})
	}
	return effects
}

// TimingTerms are the fields of a schedule that a Timing overwrites.
func TimingTerms(spec v1.ShturvalUpdateScheduleSpec) (terms Terms) {
	terms.add("The schedule's cron is %s", spec.Schedule)
	terms.add("The schedule's time zone is %s", cmp.Or(spec.TimeZone, "the updater's own"))
	terms.add("The schedule's window is %s", ShortDuration(spec.WindowDuration))
	terms.add("The schedule has %s for a window that closes", spec.OnWindowExceeded)
	terms.either(spec.AllowMinor, "The schedule installs minor versions too", "The schedule installs no minor versions")
	return terms
}
