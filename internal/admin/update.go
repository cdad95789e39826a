package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
)

// patch edits the spec of the ShturvalUpdate.
func (c Cluster) patch(ctx context.Context, edit func(*v1.ShturvalUpdate), options ...client.PatchOption) (*v1.ShturvalUpdate, error) {
	u, err := c.ReadUpdate(ctx)
	if err != nil {
		return nil, err
	}
	patch := client.MergeFrom(u.DeepCopy())
	edit(u)
	if err := c.Patch(ctx, u, patch, options...); err != nil {
		return nil, Refusal("change the ShturvalUpdate", err)
	}
	return u, nil
}

// change is patch, and returns the update once the controller has answered. That may take a restart of the API server.
func (c Cluster) change(ctx context.Context, edit func(*v1.ShturvalUpdate)) (*v1.ShturvalUpdate, error) {
	u, err := c.patch(ctx, edit)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, Poll, AnswerTimeout, true, func(ctx context.Context) (bool, error) {
		if latest, err := c.ReadUpdate(ctx); err == nil {
			u = latest
		}
		return Answered(u) && report.Of(u.Status.Conditions).Reason != v1.ReasonRetrying, nil
	})
	if wait.Interrupted(err) {
		return nil, fmt.Errorf("the change is made, but %w", ErrNoAnswer)
	}
	return u, err
}

// Answered is true once the status is that of the present spec.
func Answered(u *v1.ShturvalUpdate) bool { return u.Status.ObservedGeneration >= u.Generation }

// Pause holds every update.
func (c Cluster) Pause(ctx context.Context) (*v1.ShturvalUpdate, error) {
	return c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.Paused = true })
}

// Resume lifts the window only if that is what holds the update, so a short pause inside one leaves it in force.
func (c Cluster) Resume(ctx context.Context) (*v1.ShturvalUpdate, error) {
	u, err := c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.Paused = false })
	switch {
	case err != nil:
		return nil, err
	case u.Status.Phase == v1.PhasePaused && u.Status.Target != nil:
		target := u.Status.Target.Version
		return c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.IgnoreWindowFor = target })
	case u.Status.Phase == v1.PhaseCancelled && u.Status.Floor != u.Status.CurrentVersion:
		return nil, fmt.Errorf("the update was cancelled, not paused; to finish it: stm update start %s", statusview.OneLine(u.Spec.CancelVersion))
	}
	return u, nil
}

// Retry asks for one more try of what has failed.
func (c Cluster) Retry(ctx context.Context) (*v1.ShturvalUpdate, error) {
	return c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.Retry = time.Now().UTC().Format(time.RFC3339Nano) })
}

// Cancel ends the running or waiting update.
func (c Cluster) Cancel(ctx context.Context) (*v1.ShturvalUpdate, error) {
	u, err := c.change(ctx, func(*v1.ShturvalUpdate) {})
	switch {
	case err != nil || u.Status.Phase == v1.PhaseCancelled:
		return u, err
	case u.Status.Target == nil:
		return nil, errors.New("no update is running or waiting, so there is nothing to cancel")
	}
	target := u.Status.Target.Version
	return c.change(ctx, func(u *v1.ShturvalUpdate) { u.Spec.CancelVersion = target })
}

// WhyStopped words the reason and the message of an update that does not go on.
func WhyStopped(u *v1.ShturvalUpdate) error {
	outcome := report.Of(u.Status.Conditions)
	return fmt.Errorf("%s: %s", outcome.Reason, statusview.Printable(outcome.Message))
}

// UpdateProblem returns what a person has to mend, or nil.
func UpdateProblem(u *v1.ShturvalUpdate) error {
	if report.Of(u.Status.Conditions).IsStalled() {
		return WhyStopped(u)
	}
	return nil
}
