package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Start is a request for a version.
type Start struct {
	Version string
	Waive   Waivers
	// Again has an update to this version that is blocked or has failed tried again at once.
	Again bool
	// Agreed holds the terms of the Proposal that a person has said yes to.
	Agreed Agreement
	// WhenReady leaves a request that is blocked in place, so that the update starts once nothing blocks it.
	WhenReady bool
	// Progress, if set, is told what the updater does before its verdict.
	Progress func(message string)
}

func (s Start) apply(u *v1.ShturvalUpdate) {
	s.Waive.apply(u, s.Version)
	// Only for a service that has failed by itself. To undo a rollback, or repeat a task on a node, takes a command of its own.
	if s.Again && u.Spec.Version == s.Version && report.Of(u.Status.Conditions).Reason == v1.ReasonHelmFailed {
		askRetry(u)
	}
	// Any change of the spec brings a new try. This field is free for that, as an update by hand heeds no window.
	if s.Again && u.Spec.Version == s.Version && u.Spec.IgnoreWindowFor == s.Version {
		u.Spec.IgnoreWindowFor = ""
	} else if s.Again && u.Spec.Version == s.Version {
		u.Spec.IgnoreWindowFor = s.Version
	}
	u.Spec.Version, u.Spec.CancelVersion = s.Version, ""
}

// Vet refuses what the API server would, and what is not on offer.
func (c Cluster) Vet(ctx context.Context, s Start) (installed bool, err error) {
	u, err := c.patch(ctx, s.apply, client.DryRunAll)
	if err != nil || s.Version == u.Status.CurrentVersion {
		return true, err
	}
	return false, c.requireOffer(ctx, s.Version)
}

// Start asks for a version that Vet has passed, and returns the updater's verdict. Unless s.WhenReady is set, a request
// that is blocked or gets no answer is taken back. For a blocked one, it returns the update that says why, and a *BlockedError.
func (c Cluster) Start(ctx context.Context, s Start) (*v1.ShturvalUpdate, error) {
	var before *v1.ShturvalUpdate
	u, err := c.changeIf(ctx, s.stillAgreed, func(u *v1.ShturvalUpdate) {
		before = u.DeepCopy()
		s.apply(u)
	})
	if err == nil && !s.WhenReady {
		u, err = c.awaitVerdict(ctx, s, u)
	}
	switch {
	case !s.WhenReady && before != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return c.giveUp(context.WithoutCancel(ctx), s, before, errChecksGoOn)
	case s.WhenReady || ctx.Err() != nil:
		return u, err
	case errors.Is(err, ErrNoAnswer):
		return c.giveUp(ctx, s, before, ErrNoAnswer)
	case err != nil || u.Status.Phase != v1.PhaseBlocked || u.Status.Floor != before.Status.Floor || u.Spec.Version != s.Version:
		return u, err
	}
	return c.backOut(ctx, s, before, u)
}

// PastManagement warns of an update that would take a cluster past its management cluster, or returns "".
func PastManagement(version, management, managementVersion string) string {
	if !versionmap.Older(managementVersion, version) {
		return ""
	}
	return fmt.Sprintf("The management cluster %s is on %s. It goes first, so update it to %s before this one", management, managementVersion, version)
}

// requireOffer keeps a mistyped version out of the spec, where it would start an update on the day that it exists.
func (c Cluster) requireOffer(ctx context.Context, version string) error {
	offered := func(ch *v1.ShturvalUpdateChannel) bool {
		return slices.ContainsFunc(ch.Status.Available, func(a v1.AvailableVersion) bool { return a.Version == version })
	}
	ch, err := c.ReadChannel(ctx)
	if err == nil && !offered(ch) {
		ch, err = c.Refresh(ctx)
	}
	if err != nil || offered(ch) {
		return err
	}
	for _, u := range ch.Status.Unavailable {
		if u.Version == version {
			return fmt.Errorf("%s cannot be installed: %s", version, safetext.Printable(u.Message))
		}
	}
	if err := ChannelProblem(ch); err != nil && len(ch.Status.Unavailable) == 0 {
		return err
	}
	return fmt.Errorf("%s is not on offer in channel %s; load its bundle, or see: stm update list", version, ch.Spec.Channel)
}
