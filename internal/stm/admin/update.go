package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// guard may refuse to change the ShturvalUpdate as it has just been read.
type guard func(*v1.ShturvalUpdate) error

func unguarded(*v1.ShturvalUpdate) error { return nil }

// patch edits the spec of the ShturvalUpdate. edit may run more than once.
func (c Cluster) patch(ctx context.Context, edit func(*v1.ShturvalUpdate), options ...client.PatchOption) (*v1.ShturvalUpdate, error) {
	return c.patchIf(ctx, unguarded, edit, options...)
}

func (c Cluster) patchIf(ctx context.Context, check guard, edit func(*v1.ShturvalUpdate), options ...client.PatchOption) (u *v1.ShturvalUpdate, err error) {
	err = locked(func() error {
		read, err := c.ReadUpdate(ctx)
		if err == nil {
			err = check(read)
		}
		if err != nil {
			return err
		}
		u = read.DeepCopy()
		edit(u)
		return c.replace(ctx, "change the ShturvalUpdate", read, u, options...)
	})
	if err != nil {
		return nil, err
	}
	return u, nil
}

// change is patch, and returns the update once the controller has answered. That may take a restart of the API server.
func (c Cluster) change(ctx context.Context, edit func(*v1.ShturvalUpdate)) (*v1.ShturvalUpdate, error) {
	return c.changeIf(ctx, unguarded, edit)
}

func (c Cluster) changeIf(ctx context.Context, check guard, edit func(*v1.ShturvalUpdate)) (*v1.ShturvalUpdate, error) {
	u, err := c.patchIf(ctx, check, edit)
	if err != nil {
		return nil, err
	}
	err = Await(ctx, func(ctx context.Context) (bool, error) {
		if latest, err := c.ReadUpdate(ctx); err == nil {
			u = latest
		}
		return Answered(u) && report.Of(u.Status.Conditions).Reason != v1.ReasonRetrying, nil
	})
	if err != nil {
		return nil, fmt.Errorf("the change is made, but %w", err)
	}
	return u, nil
}

// Answered is true once the status is that of the present spec.
func Answered(u *v1.ShturvalUpdate) bool { return u.Status.ObservedGeneration >= u.Generation }

// Pause holds every update.
func (c Cluster) Pause(ctx context.Context) (*v1.ShturvalUpdate, error) {
	return c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.Paused = true })
}

// Resume lifts the window only if that is what holds the update, so a short pause inside one leaves it in force.
func (c Cluster) Resume(ctx context.Context) (*v1.ShturvalUpdate, error) { return c.ResumeIf(ctx, nil) }

// ResumeIf is Resume under the terms of Timetable.ResumeTerms.
func (c Cluster) ResumeIf(ctx context.Context, agreed Agreement) (*v1.ShturvalUpdate, error) {
	u, err := c.changeIf(ctx, func(u *v1.ShturvalUpdate) error {
		if agreed == nil {
			return nil
		}
		t, err := c.Timetable(ctx)
		if err != nil && !report.LacksPermission(err) {
			return err
		}
		t.Update = u
		return agreed.Covers(t.ResumeTerms())
	}, func(u *v1.ShturvalUpdate) { u.Spec.Paused = false })
	switch {
	case err != nil:
		return nil, err
	case u.Status.Phase == v1.PhasePaused && u.Status.Target != nil && agreed.Covers(TargetTerms(u), Terms{unscheduled}) == nil:
		target := u.Status.Target.Version
		return c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.IgnoreWindowFor = target })
	case u.Status.Phase == v1.PhaseCancelled && u.Status.Floor != u.Status.CurrentVersion:
		return nil, fmt.Errorf("the update was cancelled, not paused; to finish it: stm update start %s", safetext.OneLine(u.Spec.CancelVersion))
	}
	return u, nil
}

// Retry asks for one more try of what has failed.
func (c Cluster) Retry(ctx context.Context) (*v1.ShturvalUpdate, error) {
	u, err := c.change(ctx, askRetry)
	// The API server drops a field that its CRD lacks.
	if err == nil && u.Spec.Retry == "" {
		return nil, fmt.Errorf("the cluster's updater is too old for that; to repeat a node's task: kubectl -n %s delete shturvalnodeoperation NODE", v1.Namespace)
	}
	return u, err
}

func askRetry(u *v1.ShturvalUpdate) { u.Spec.Retry = time.Now().UTC().Format(time.RFC3339Nano) }

// Cancel ends the running or waiting update.
func (c Cluster) Cancel(ctx context.Context) (*v1.ShturvalUpdate, error) { return c.CancelIf(ctx, nil) }

// CancelIf is Cancel under the terms of TargetTerms.
func (c Cluster) CancelIf(ctx context.Context, agreed Agreement) (*v1.ShturvalUpdate, error) {
	u, err := c.change(ctx, func(*v1.ShturvalUpdate) {})
	switch {
	case err != nil || u.Status.Phase == v1.PhaseCancelled:
		return u, err
	case u.Status.Target == nil:
		return nil, errors.New("no update is running or waiting, so there is nothing to cancel")
	}
	target := u.Status.Target.Version
	return c.changeIf(ctx, func(u *v1.ShturvalUpdate) error { return agreed.Covers(TargetTerms(u)) }, func(u *v1.ShturvalUpdate) { u.Spec.CancelVersion = target })
}

// WhyStopped words the reason and the message of an update that does not go on.
func WhyStopped(u *v1.ShturvalUpdate) error {
	outcome := report.Of(u.Status.Conditions)
	return fmt.Errorf("%s: %s", outcome.Reason, safetext.Printable(outcome.Message))
}

// UpdateProblem returns what a person has to fix, or nil.
func UpdateProblem(u *v1.ShturvalUpdate) error {
	if report.Of(u.Status.Conditions).IsStalled() {
		return WhyStopped(u)
	}
	return nil
}
