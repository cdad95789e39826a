package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// BlockedError is the error of a start that the updater's checks have blocked.
type BlockedError struct {
	// Cause is the updater's reason and message, and Left says what became of the request.
	Cause error
	Left  string
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("%v\nThe update is blocked: %s", e.Cause, e.Left)
}

// awaitVerdict waits until a request has passed the checks or has failed them.
func (c Cluster) awaitVerdict(ctx context.Context, s Start, u *v1.ShturvalUpdate) (*v1.ShturvalUpdate, error) {
	heard := time.Now()
	err := wait.PollUntilContextCancel(ctx, Poll, true, func(ctx context.Context) (bool, error) {
		outcome := report.Of(u.Status.Conditions)
		if Answered(u) && !undecided(u) {
			return true, nil
		}
		if s.Progress != nil {
			s.Progress(outcome.Message)
		}
		if latest, err := c.ReadUpdate(ctx); err == nil {
			// A hop that has begun since may be restarting the API server.
			if begun := latest.Status.Floor != u.Status.Floor; begun {
				u = latest
				return true, nil
			} else if u = latest; Answered(u) && report.Of(u.Status.Conditions).Reason != v1.ReasonRetrying {
				heard = time.Now()
			}
		}
		if time.Since(heard) > AnswerTimeout {
			return false, ErrNoAnswer
		}
		return false, nil
	})
	return u, err
}

// undecided is true until the checks have ended. Updater 0.1.0 shows that only by a floor that has not risen.
func undecided(u *v1.ShturvalUpdate) bool {
	reason := report.Of(u.Status.Conditions).Reason
	return reason == v1.ReasonChecking || reason == v1.ReasonRetrying || reason == v1.ReasonWaiting ||
		reason == v1.ReasonProgressing && u.Status.Floor == u.Status.CurrentVersion && u.Spec.Version != u.Status.CurrentVersion
}

// backOut takes a blocked request back. Should the blocker have gone and the hop begun in that very moment, the request stands.
func (c Cluster) backOut(ctx context.Context, s Start, before, blocked *v1.ShturvalUpdate) (*v1.ShturvalUpdate, error) {
	after, err := c.change(ctx, s.takeBack(before))
	switch {
	case err == nil && after.Status.Floor != blocked.Status.Floor && !stands(before):
		return c.change(ctx, s.apply)
	case err != nil && !errors.Is(err, ErrNoAnswer):
		return blocked, &BlockedError{WhyStopped(blocked), fmt.Sprintf("it may start once nothing blocks it, as taking the request back has failed (%v); to end it: stm update cancel", err)}
	}
	return blocked, &BlockedError{WhyStopped(blocked), s.whatStays(before)}
}

var errChecksGoOn = errors.New("the checks have not ended in time")

// giveUp takes back a request that has had no verdict, unless its hop has just begun.
func (c Cluster) giveUp(ctx context.Context, s Start, before *v1.ShturvalUpdate, why error) (*v1.ShturvalUpdate, error) {
	after, err := c.patch(ctx, s.takeBack(before))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; the request stays, as it cannot be taken back: %w", why, err)
	case after.Status.Floor != before.Status.Floor && !stands(before):
		return c.patch(ctx, s.apply)
	case errors.Is(why, ErrNoAnswer):
		return nil, fmt.Errorf("%s, as %w", s.whatStays(before), why)
	}
	doing := safetext.OneLine(report.Of(after.Status.Conditions).Message)
	return nil, fmt.Errorf("%s, as %w (%s); to have it wait: stm update start %s --when-ready", s.whatStays(before), why, cmp.Or(doing, "no answer"), s.Version)
}

// WaitsForChecks is true for an update that is blocked, and starts once nothing blocks it.
func WaitsForChecks(u *v1.ShturvalUpdate) bool { return u.Status.Phase == v1.PhaseBlocked && stands(u) }

// stands is true while an update is asked for, by hand or by a schedule.
func stands(u *v1.ShturvalUpdate) bool { return u.Status.Target != nil }

func (s Start) whatStays(before *v1.ShturvalUpdate) string {
	if stands(before) {
		return fmt.Sprintf("nothing was changed, and the earlier request for %s stays; to end that: stm update cancel", safetext.OneLine(before.Status.Target.Version))
	}
	return "nothing was changed"
}

// takeBack undoes apply, and leaves what somebody else has changed since.
func (s Start) takeBack(before *v1.ShturvalUpdate) func(*v1.ShturvalUpdate) {
	return func(u *v1.ShturvalUpdate) {
		u.Spec.Waive = slices.DeleteFunc(u.Spec.Waive, func(w v1.Waiver) bool {
			return w.Version == s.Version && slices.Contains(s.Waive, w.Check) && !slices.Contains(before.Spec.Waive, w)
		})
		if u.Spec.Version != s.Version {
			return
		}
		u.Spec.Version, u.Spec.IgnoreWindowFor = formerVersion(before), before.Spec.IgnoreWindowFor
		if u.Spec.CancelVersion == "" {
			u.Spec.CancelVersion = before.Spec.CancelVersion
		}
	}
}

// formerVersion is spec.version, unless that was left over from a request that had ended. Written anew, it would be a new one.
func formerVersion(u *v1.ShturvalUpdate) string {
	version, target := bare(u.Spec.Version), u.Status.Target
	ended := Answered(u) && u.Spec.CancelVersion != "" && (target == nil || target.Schedule != "")
	if versionmap.Older(version, u.Status.Floor) || ended && version != u.Status.CurrentVersion && version != bare(u.Spec.CancelVersion) {
		return ""
	}
	return u.Spec.Version
}
