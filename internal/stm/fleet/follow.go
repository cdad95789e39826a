package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

const (
	// silenceLimit is how long an API server or an updater may be away. It is the default limit of a step on a node.
	silenceLimit = 30 * time.Minute
	// retryLimit is how long a cluster that is tried again may go on showing its old failure, which stays until a try succeeds.
	retryLimit = 2 * time.Minute
)

// Follow reads a cluster's update until done says so, also while its API server is away, and returns the last that it has read.
func (m Member) Follow(ctx context.Context, say func(context, progress string), done func(*v1.ShturvalUpdate) bool) (*v1.ShturvalUpdate, error) {
	last, heard := m.Update, time.Now()
	err := wait.PollUntilContextCancel(ctx, admin.Poll, true, func(ctx context.Context) (bool, error) {
		u, err := m.read(ctx)
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil:
			say(m.Context, termview.Away(err))
		case done(u):
			last = u
			return true, nil
		default:
			if last, err = u, errors.New("the updater does not answer"); admin.Answered(u) {
				heard = time.Now()
			}
			say(m.Context, Progress(u))
		}
		if time.Since(heard) > silenceLimit {
			return false, fmt.Errorf("for %.0f minutes, %w", silenceLimit.Minutes(), err)
		}
		return false, nil
	})
	return last, err
}

// attend does the work on one cluster within the timeout.
func (r *Rollout) attend(ctx context.Context, s *Standing, work func(context.Context, *Standing)) {
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.Timeout > 0 {
		defer time.AfterFunc(r.Timeout, cancel).Stop()
	}
	work(limited, s)
	if ctx.Err() != nil {
		return
	}
	switch expired := limited.Err() != nil; {
	case expired && s.State == Updating:
		s.State, s.Message = TimedOut, fmt.Sprintf("Not done after %s. %s", r.Timeout, s.Message)
	case expired && s.State == FailedBefore:
		s.State = Failed
	case expired && s.State == NotStarted:
		s.State, s.Message = Unreachable, fmt.Sprintf("It has not taken the request within %s", r.Timeout)
	}
	if s.State.Stops() {
		r.stopped.Store(true)
		r.Say(s.Context, fmt.Sprintf("%s, so no other cluster starts", s.State))
	} else if s.State == Done {
		r.Say(s.Context, s.Message)
	}
}

// start reads the cluster again, as its turn may come hours after the plan.
func (r *Rollout) start(ctx context.Context, s *Standing) {
	u, err := s.read(ctx)
	if err != nil {
		s.fail(ctx, Unreachable, err)
		return
	}
	s.Update, s.Version = u, u.Status.CurrentVersion
	s.State, s.Message = judge(u, r.Version)
	switch s.State {
	case Updating:
		r.join(ctx, s)
	case NotStarted, FailedBefore:
		r.request(ctx, s)
	}
}

func (r *Rollout) request(ctx context.Context, s *Standing) {
	start, grace := r.Start, time.Duration(0)
	start.Again, start.Agreed = true, admin.StartTerms(s.Update).Agree()
	start.Progress = func(message string) { r.Say(s.Context, message) }
	if s.State == FailedBefore {
		grace = retryLimit
		r.Say(s.Context, fmt.Sprintf("Has failed before, and gets %.0f minutes to go on", retryLimit.Minutes()))
	} else if _, err := s.Cluster.Vet(ctx, start); err != nil {
		s.fail(ctx, Refused, err)
		return
	} else if r.stopped.Load() {
		return
	} else {
		s.State, s.Message = Updating, "Asking for "+r.Version
		r.Say(s.Context, s.Message)
	}
	switch _, err := s.Cluster.Start(ctx, start); {
	case errors.As(err, new(*admin.BlockedError)):
		s.fail(ctx, Blocked, err)
	case errors.Is(err, admin.ErrNoAnswer):
		s.fail(ctx, Unreachable, err)
	case err != nil:
		s.fail(ctx, Refused, err)
	default:
		r.follow(ctx, s, true, grace)
	}
}

// join follows an update that was running already.
func (r *Rollout) join(ctx context.Context, s *Standing) { r.follow(ctx, s, false, 0) }

// follow tolerates a failure for the grace period, or until the cluster has got past that failure.
func (r *Rollout) follow(ctx context.Context, s *Standing, ours bool, grace time.Duration) {
	began := time.Now()
	u, err := s.Follow(ctx, r.Say, func(u *v1.ShturvalUpdate) bool {
		if s.State, s.Message = conclude(u, r.Version, ours); s.State == Blocked && r.WhenReady && admin.WaitsForChecks(u) {
			s.State = Updating
		}
		if admin.Answered(u) && u.Status.Phase != v1.PhaseFailed {
			grace = 0
		}
		return s.State != Updating && (s.State != Failed || time.Since(began) >= grace)
	})
	s.Update, s.Version = u, u.Status.CurrentVersion
	if err != nil {
		s.fail(ctx, Unreachable, err)
	}
}

// fail notes an error, unless that only comes from the end of the waiting.
func (s *Standing) fail(ctx context.Context, state State, err error) {
	if ctx.Err() == nil {
		s.State, s.Message = state, err.Error()
	}
}
