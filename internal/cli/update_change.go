package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// patch edits the spec of the ShturvalUpdate.
func (c cluster) patch(ctx context.Context, edit func(*v1.ShturvalUpdate), options ...client.PatchOption) (*v1.ShturvalUpdate, error) {
	u, err := c.update(ctx)
	if err != nil {
		return nil, err
	}
	patch := client.MergeFrom(u.DeepCopy())
	edit(u)
	if err := c.Patch(ctx, u, patch, options...); err != nil {
		return nil, refusal("change the ShturvalUpdate", err)
	}
	return u, nil
}

// change is patch, and returns the update once the controller has answered. That may take a restart of the API server.
func (c cluster) change(ctx context.Context, edit func(*v1.ShturvalUpdate)) (*v1.ShturvalUpdate, error) {
	u, err := c.patch(ctx, edit)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, clusterPoll, answerTimeout, true, func(ctx context.Context) (bool, error) {
		if latest, err := c.update(ctx); err == nil {
			u = latest
		}
		return answered(u) && report.Of(u.Status.Conditions).Reason != v1.ReasonRetrying, nil
	})
	if wait.Interrupted(err) {
		return nil, fmt.Errorf("the change is made, but %w", errNoAnswer)
	}
	return u, err
}

func answered(u *v1.ShturvalUpdate) bool { return u.Status.ObservedGeneration >= u.Generation }

// refusal gives the message of a validation rule or a policy without the API server's wrapping.
func refusal(action string, err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0 {
		if cause := status.ErrStatus.Details.Causes[0]; apierrors.IsInvalid(err) && cause.Field != "" {
			return fmt.Errorf("the API server refuses %s: %s", cause.Field, cause.Message)
		} else if _, reason, denied := strings.Cut(cause.Message, "denied request: "); denied {
			return fmt.Errorf("%s: %s", action, reason)
		}
	}
	return fmt.Errorf("%s: %w", action, err)
}
