package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxFailures bounds the failed revisions that are made unasked, as each runs the chart's hooks again.
	// It also keeps the revision to roll back to well within maxHistory.
	maxFailures = 3
	// moreIfReady are granted on top, each once the objects of the failed revision have become ready after all.
	moreIfReady = 2
	maxMishaps  = 30
	briefWait   = 2 * time.Second

	toRetry = "to try again: stm update retry"
)

// Try is Ensure for a caller that repeats it unasked. It makes a bounded number of revisions for one platform release,
// and none over what a person has done since the first. Retry lifts both limits.
func (c Client) Try(ctx context.Context, w Wanted) (Result, error) {
	s, t, err := c.recall(ctx, w, func(*session, *tries) {})
	if err != nil {
		return Result{}, err
	}
	if t.overruled(s.history, w) {
		return s.heed(ctx, w)
	}
	// An upgrade may be what ends the updater, each time.
	if last := s.last(); last != nil && ours(last) && last.Info.Status.IsPending() {
		if s, t, err = c.recall(ctx, w, func(_ *session, t *tries) { t.countInterrupted(last.Version) }); err == nil {
			err = s.releaseLock()
		}
		if err != nil {
			return Result{}, err
		}
	}
	if err := s.mayTry(ctx, t, w); err != nil {
		return Result{}, err
	}
	result, failure := s.ensure(ctx, w)
	now, t, err := c.recall(ctx, w, func(now *session, t *tries) {
		if t.Done = failure == nil; failure != nil && now.failedSince(s.history) {
			t.count(now.last().Version, failure)
		}
	})
	switch {
	case err != nil:
		return result, errors.Join(failure, err)
	case t.overruled(now.history, w):
		return now.heed(ctx, w)
	case failure != nil && t.spent() && now.failedSince(s.history):
		return result, t.stop(failure.Error())
	case failure == nil && !result.Changed && t != tries{}:
		// A person has ended the attempt, and no service beside it must wait for that.
		return result, now.forget(ctx)
	}
	return result, failure
}

// recall reads the release and its tries, and brings these up to date.
func (c Client) recall(ctx context.Context, w Wanted, edit func(*session, *tries)) (s *session, known tries, err error) {
	if s, err = c.open(w.Name); err != nil {
		return nil, known, err
	}
	err = s.editTries(ctx, func(t *tries) {
		t.note(s.history, w)
		edit(s, t)
		// A release that no try has touched needs no record.
		if !t.Tried && t.Allowed == 0 {
			*t = tries{}
		}
		known = *t
	})
	return s, known, err
}

// note starts afresh for another platform release, unless that only repeats an upgrade which has never succeeded.
func (t *tries) note(h history, w Wanted) {
	if t.Platform != w.Platform.Version {
		t.Failures, t.Mishaps, t.Unready = 0, 0, false
		if t.Done || t.Content != w.content() {
			*t = tries{}
		}
	}
	t.Platform, t.Content = w.Platform.Version, w.content()
	last := h.last()
	// A retry allows one revision, and no later one that a person makes before we get to it.
	t.Tried = t.Tried || last != nil && last.Version != t.Allowed && slices.ContainsFunc(h, func(r *release.Release) bool {
		return ours(r) && r.Labels[platformLabel] == w.Platform.Version
	})
}

// overruled reports whether a person has rolled the release back, upgraded it or uninstalled it since we first tried.
func (t tries) overruled(h history, w Wanted) bool {
	if _, settled := h.settled(w); settled && (h.last() != nil || len(w.Predecessors) == 0) {
		return false
	}
	last := h.last()
	return t.Tried && (last == nil || !ours(last))
}

func (t *tries) countInterrupted(revision int) {
	if t.Counted != revision {
		t.Counted, t.Mishaps = revision, t.Mishaps+1
	}
}

func (t *tries) count(revision int, failure error) {
	t.Counted = revision
	_, t.Unready = errors.AsType[unreadyError](failure)
	if Passing(failure) || apierrors.IsConflict(failure) {
		t.Mishaps++
	} else {
		t.Failures++
	}
}

func (t tries) spent() bool { return t.Failures >= maxFailures || t.Mishaps >= maxMishaps }

// waits is true while the release's objects becoming ready would bring another try.
func (t tries) waits() bool {
	return t.Unready && t.Failures < maxFailures+moreIfReady && t.Mishaps < maxMishaps
}

func (t tries) stop(cause string) error {
	next := "Fix the cause; " + toRetry
	if t.waits() {
		next = "The update goes on once that is ready, or, " + toRetry
	}
	return &Stop{text: fmt.Sprintf("%s. After %d tries, it is not repeated. %s", cause, t.Failures+t.Mishaps, next)}
}

// failedSince reports whether the latest revision is one of ours that is newer than an earlier history, and has not succeeded.
func (h history) failedSince(earlier history) bool {
	last := h.last()
	return last != nil && ours(last) && last.Version >= earlier.nextRevision() && last.Info.Status != common.StatusDeployed
}

// mayTry refuses another revision once the tries are spent.
func (s *session) mayTry(ctx context.Context, t tries, w Wanted) error {
	if _, settled := s.settled(w); settled || !t.spent() || s.last() == nil {
		return nil
	}
	if !t.waits() {
		return t.stop(s.whyFailed(w))
	}
	a, err := s.unfinished(ctx, w)
	if err != nil {
		return err
	}
	// A brief check is enough, as it only decides on another try, and must not keep a retry waiting.
	w.Timeout = min(w.Timeout, briefWait)
	if err = s.awaitObjects(ctx, a, w); err != nil && !Passing(err) {
		return t.stop(err.Error())
	}
	return err
}

// whyFailed reads the cause from the revision, where Helm has put the error as it came.
func (s *session) whyFailed(w Wanted) string {
	last := s.last()
	_, cause, _ := strings.Cut(last.Info.Description, " failed: ")
	return strings.TrimSuffix(fmt.Sprintf("revision %d has failed: %s", last.Version, hideValues(errors.New(cause), s.valuesFor(w))), ": ")
}

func (s *session) awaitObjects(ctx context.Context, a *attempt, w Wanted) error {
	objects, err := objectsOf(s.last(), "")
	if err == nil {
		_, err = s.waiter(a, w).Objects(ctx, awaited(objects))
	}
	return err
}

// heed leaves a release as a person has made it. If that is the wanted chart, the update goes on once it runs.
func (s *session) heed(ctx context.Context, w Wanted) (Result, error) {
	last := s.last()
	if err := s.editTries(ctx, func(t *tries) { t.Done = false }); err != nil {
		return Result{}, err
	}
	if !s.madeByHand(w) {
		return Result{}, &Stop{ByHand: true, text: fmt.Sprintf("somebody has %s since the update began with it, and that stands. To go on without it, exclude the service in spec.services; %s", actOn(last), toRetry)}
	}
	notes, err := s.awaitByHand(ctx, w)
	if err != nil {
		return Result{}, err
	}
	notes = append([]string{fmt.Sprintf("it stays on revision %d, which somebody has made by hand", last.Version)}, notes...)
	return Result{Changed: true, Values: last.Config, Notes: notes}, s.editTries(ctx, func(t *tries) { t.Done = true })
}

// awaitByHand holds a person's revision to what our own would have had to show.
func (s *session) awaitByHand(ctx context.Context, w Wanted) ([]string, error) {
	a, err := s.storedAttempt(ctx, s.name)
	if err != nil || a == nil {
		return nil, err
	}
	if err := s.awaitObjects(ctx, a, w); err != nil {
		return nil, stillDown(err)
	}
	notes, err := s.finish(ctx, a, w)
	if err != nil {
		return nil, err
	}
	return notes, s.unmoved()
}

// madeByHand reports whether the latest revision, a person's, has the wanted chart. A rollback to an earlier one
// of the same version has not, as a platform release may change only the images or the defaults.
func (h history) madeByHand(w Wanted) bool {
	return h.mayRepeat(w) && (!h.rolledBack() || h.last().Labels[contentLabel] == w.content())
}

func isRollback(r *release.Release) bool { return strings.HasPrefix(r.Info.Description, "Rollback ") }

func actOn(last *release.Release) string {
	switch {
	case last == nil:
		return "uninstalled it"
	case isRollback(last):
		return fmt.Sprintf("rolled it back to chart %s (revision %d)", last.Chart.Metadata.Version, last.Version)
	}
	return fmt.Sprintf("made revision %d, with chart %s (%s),", last.Version, last.Chart.Metadata.Version, last.Info.Status)
}

// mayRemove refuses a release that this platform release has removed once already.
func (s *session) mayRemove(ctx context.Context, removal Step) error {
	var back bool
	err := s.editTries(ctx, func(t *tries) {
		if back = t.Removed && t.Platform == removal.Platform.Version; back {
			t.Done = false
		}
	})
	if err == nil && back {
		return &Stop{ByHand: true, text: fmt.Sprintf("somebody has installed it again since the update removed it, and that stands. To keep it, add {name: %s, exclude: true} to spec.services; %s", removal.Service, toRetry)}
	}
	return err
}
