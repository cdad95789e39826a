package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func newUpdateStartCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start VERSION",
		Short: "Update the cluster to a version",
		Long: `Update the cluster to a version, through those in between. There is no way back.

A version that is not on offer is refused, and nothing changes. With --wait, the command shows
the stages until the update ends, and exits with 1 if it fails. Ctrl-C ends only the waiting.`,
		Example: "  stm update start 2.15.0 --wait",
		Args:    cobra.ExactArgs(1),
	}
	follow := cmd.Flags().Bool("wait", false, "show the stages until the update ends")
	format, color := addOutputFlag(cmd), addColorFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		version, err := versionmap.ParseVersion(args[0])
		if err != nil {
			return usageErrorf("%v", err)
		}
		u, err := c.request(cmd.Context(), version.String())
		if err != nil {
			return err
		}
		if *follow && u.Status.Phase != v1.PhaseBlocked {
			return followUpdate(cmd, c, format, *color, u)
		}
		if err := format.print(cmd, u.Status, func(w io.Writer) { writeStarted(w, u) }); err != nil {
			return err
		}
		return updateProblem(u)
	})
	return cmd
}

func writeStarted(w io.Writer, u *v1.ShturvalUpdate) {
	switch u.Status.Phase {
	case v1.PhaseIdle:
		fmt.Fprintf(w, "Version %s is installed.\n", u.Status.CurrentVersion)
	case v1.PhaseBlocked:
		fmt.Fprintf(w, "Version %s stays requested, and the update starts once nothing blocks it.\n", u.Spec.Version)
	default:
		fmt.Fprintf(w, "Updating from %s to %s. To follow it: stm update status --watch\n", u.Status.CurrentVersion, u.Spec.Version)
	}
}

// request sets spec.version, and returns the update once the controller has answered.
func (c cluster) request(ctx context.Context, version string) (*v1.ShturvalUpdate, error) {
	u, err := c.update(ctx)
	if err != nil {
		return nil, err
	}
	patch := client.MergeFrom(u.DeepCopy())
	u.Spec.Version = version
	if err := c.Patch(ctx, u.DeepCopy(), patch, client.DryRunAll); err != nil {
		return nil, refusal(err)
	}
	if version != u.Status.CurrentVersion {
		if err := c.requireOffer(ctx, version); err != nil {
			return nil, err
		}
	}
	if err := c.Patch(ctx, u, patch); err != nil {
		return nil, refusal(err)
	}
	err = wait.PollUntilContextTimeout(ctx, clusterPoll, answerTimeout, false, func(ctx context.Context) (done bool, err error) {
		u, err = c.update(ctx)
		return answered(u), err
	})
	if wait.Interrupted(err) {
		return nil, errNoAnswer
	}
	return u, err
}

func answered(u *v1.ShturvalUpdate) bool { return u.Status.ObservedGeneration >= u.Generation }

// refusal gives the message of a validation rule without the API server's wrapping.
func refusal(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		if details := status.ErrStatus.Details; details != nil && len(details.Causes) > 0 {
			return fmt.Errorf("the API server refuses %s: %s", details.Causes[0].Field, details.Causes[0].Message)
		}
	}
	return fmt.Errorf("set the version: %w", err)
}

// requireOffer keeps a mistyped version out of the spec, where it would start an update on the day that it exists.
func (c cluster) requireOffer(ctx context.Context, version string) error {
	offered := func(ch *v1.ShturvalUpdateChannel) bool {
		return slices.ContainsFunc(ch.Status.Available, func(a v1.AvailableVersion) bool { return a.Version == version })
	}
	ch, err := c.channel(ctx)
	if err == nil && !offered(ch) {
		ch, err = c.refresh(ctx)
	}
	if err != nil || offered(ch) {
		return err
	}
	for _, u := range ch.Status.Unavailable {
		if u.Version == version {
			return fmt.Errorf("%s cannot be installed: %s", version, statusview.Printable(u.Message))
		}
	}
	if err := channelProblem(ch); err != nil && len(ch.Status.Unavailable) == 0 {
		return err
	}
	return fmt.Errorf("%s is not on offer in channel %s; load its bundle, or see: stm update list", version, ch.Spec.Channel)
}
