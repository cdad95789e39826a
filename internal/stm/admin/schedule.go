package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

// Schedules lists them by name.
func (c Cluster) Schedules(ctx context.Context) ([]v1.ShturvalUpdateSchedule, error) {
	var list v1.ShturvalUpdateScheduleList
	if err := c.List(ctx, &list, client.InNamespace(v1.Namespace)); err != nil {
		return nil, c.Explain("ShturvalUpdateSchedule", err)
	}
	for i := range list.Items {
		list.Items[i].ManagedFields = nil
	}
	return append([]v1.ShturvalUpdateSchedule{}, list.Items...), nil
}

// AddSchedule waits for the updater's answer, as only that knows its own zone.
func (c Cluster) AddSchedule(ctx context.Context, s *v1.ShturvalUpdateSchedule, agreed Agreement) error {
	if agreed != nil {
		t, err := c.Timetable(ctx)
		if err == nil {
			err = agreed.Covers(t.Adding(s).Terms())
		}
		if err != nil {
			return err
		}
	}
	switch err := c.Create(ctx, s); {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("schedule %s exists; choose another name, or change it with: kubectl -n %s edit updateschedule %[1]s", s.Name, v1.Namespace)
	case apierrors.IsNotFound(err):
		return c.Explain("ShturvalUpdateSchedule", err)
	case err != nil:
		return Refusal("add the schedule", err)
	}
	err := Await(ctx, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(s), s)
		return s.Status.ObservedGeneration >= s.Generation, err
	})
	if s.ManagedFields = nil; errors.Is(err, ErrNoAnswer) {
		return fmt.Errorf("schedule %s is added, but %w", s.Name, ErrNoAnswer)
	}
	return err
}

// EnsureSchedule is AddSchedule, but accepts a schedule of that name which is there already with the same spec.
func (c Cluster) EnsureSchedule(ctx context.Context, s *v1.ShturvalUpdateSchedule, agreed Agreement) error {
	var present v1.ShturvalUpdateSchedule
	if err := c.Get(ctx, client.ObjectKeyFromObject(s), &present); err == nil && equality.Semantic.DeepEqual(present.Spec, s.Spec) {
		present.ManagedFields = nil
		*s = present
		return nil
	}
	return c.AddSchedule(ctx, s, agreed)
}

// ShortDuration writes 4h for 4h0m0s.
func ShortDuration(d *metav1.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Duration.String())
}

// DeleteSchedule is refused while an update runs under it. Its terms are those of the Deletion.
func (c Cluster) DeleteSchedule(ctx context.Context, name string, agreed Agreement) error {
	if agreed == nil {
		return c.deleteSchedule(ctx, NewSchedule(name, v1.ShturvalUpdateScheduleSpec{}))
	}
	return c.onSchedule(ctx, name, func(t Timetable, s *v1.ShturvalUpdateSchedule) error {
		deletion, err := t.Deleting(name)
		if err != nil {
			return err
		} else if err := agreed.Covers(deletion.Terms()); err != nil {
			return err
		}
		return c.deleteSchedule(ctx, s, client.Preconditions{UID: &s.UID, ResourceVersion: &s.ResourceVersion})
	})
}

func (c Cluster) deleteSchedule(ctx context.Context, s *v1.ShturvalUpdateSchedule, options ...client.DeleteOption) error {
	if err := c.Delete(ctx, s, options...); apierrors.IsNotFound(err) {
		return noSchedule(s.Name)
	} else if err != nil {
		return Refusal("delete schedule "+s.Name, err)
	}
	return nil
}

// onSchedule gives each attempt the schedule and the timetable as they are then.
func (c Cluster) onSchedule(ctx context.Context, name string, attempt func(Timetable, *v1.ShturvalUpdateSchedule) error) error {
	return locked(func() error {
		t, err := c.Timetable(ctx)
		if err != nil {
			return err
		}
		s, err := t.Find(name)
		if err != nil {
			return err
		}
		return attempt(t, s)
	})
}

// UsualWindow is the length of a window that is left out.
const UsualWindow = 24 * time.Hour

// Timing is a schedule as it is typed, less its freezes and its minimum age.
type Timing struct {
	Cron, Zone string
	Window     time.Duration
	// Policy is Stop or Continue, in any case.
	Policy     string
	AllowMinor bool
}

// Apply checks a timing, and writes it into a spec.
func (t Timing) Apply(spec *v1.ShturvalUpdateScheduleSpec) error {
	if _, err := schedule.ParseWindows(t.Cron, t.Zone, t.Window); err != nil {
		return err
	}
	spec.Schedule, spec.TimeZone, spec.AllowMinor = strings.Join(strings.Fields(t.Cron), " "), t.Zone, t.AllowMinor
	spec.WindowDuration = &metav1.Duration{Duration: t.Window}
	for _, policy := range []v1.WindowPolicy{v1.WindowStop, v1.WindowContinue} {
		if strings.EqualFold(t.Policy, string(policy)) {
			spec.OnWindowExceeded = policy
			return nil
		}
	}
	return errors.New("--on-window-exceeded is Stop or Continue")
}

// NewSchedule returns one that is yet to be added. Without a name, one is generated.
func NewSchedule(name string, spec v1.ShturvalUpdateScheduleSpec) *v1.ShturvalUpdateSchedule {
	s := &v1.ShturvalUpdateSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: name}, Spec: spec}
	if name == "" {
		s.GenerateName = "schedule-"
	}
	return s
}

// EditSchedule changes a schedule's timing, and keeps the rest. Its terms are the TimingTerms that it overwrites, and those of its effects.
func (c Cluster) EditSchedule(ctx context.Context, name string, timing Timing, agreed Agreement) error {
	return c.onSchedule(ctx, name, func(t Timetable, read *v1.ShturvalUpdateSchedule) error {
		s := read.DeepCopy()
		if err := timing.Apply(&s.Spec); err != nil {
			return err
		}
		// The effects of a form that is out of date are not those that a person will be asked about.
		if err := cmp.Or(agreed.Covers(TimingTerms(read.Spec)), agreed.Covers(t.Saving(s).Terms())); err != nil {
			return err
		}
		return c.replace(ctx, "change schedule "+name, read, s)
	})
}
