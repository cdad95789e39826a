// Package background runs work that blocks, such as a Helm upgrade, beside a reconciler that must not.
// It holds no progress that matters: every job can be replayed, and is after a restart.
package background

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

const (
	firstRetry = 15 * time.Second
	lastRetry  = 10 * time.Minute
)

// Key identifies a job.
type Key struct {
	// Subject is what the job works on, in words for a user.
	Subject string
	Purpose string
}

// State is what is known of a job.
type State[T any] struct {
	Running bool
	// Done is true once a run has succeeded, with Result.
	Done   bool
	Result T
	// Err is the error of the latest run that ended. It stays while the next runs.
	Err error
	// RetryAt is when a job that failed is due again.
	RetryAt time.Time
}

// Jobs runs jobs by key and remembers how they ended.
type Jobs[T any] struct {
	clock   clock.PassiveClock
	ended   func()
	backoff workqueue.TypedRateLimiter[Key]

	mu     sync.Mutex
	states map[Key]State[T]
}

// New returns Jobs that call ended after each run.
func New[T any](c clock.PassiveClock, ended func()) *Jobs[T] {
	return &Jobs[T]{clock: c, ended: ended, backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, lastRetry), states: map[Key]State[T]{}}
}

// State returns the state of a job, which is zero if it never started.
func (j *Jobs[T]) State(key Key) State[T] {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.states[key]
}

// Start runs a job, unless it is running or done. The run is not cancelled with ctx: it ends with the
// process, so that a shutdown leaves the same state as a crash.
func (j *Jobs[T]) Start(ctx context.Context, key Key, run func(context.Context) (T, error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.states[key]
	if s.Running || s.Done {
		return
	}
	s.Running = true
	j.states[key] = s
	go func() {
		s.Result, s.Err = run(context.WithoutCancel(ctx))
		s.Running, s.Done = false, s.Err == nil
		if _, harmless := errors.AsType[noBackoff](s.Err); harmless {
			j.backoff.Forget(key)
		}
		s.RetryAt = j.clock.Now().Add(j.backoff.When(key))
		j.mu.Lock()
		j.states[key] = s
		j.mu.Unlock()
		j.ended()
	}()
}

// Running lists the subjects of the jobs that run now.
func (j *Jobs[T]) Running() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var subjects []string
	for key, s := range j.states {
		if s.Running {
			subjects = append(subjects, key.Subject)
		}
	}
	slices.Sort(subjects)
	return subjects
}

// RetryNow makes the jobs that have failed due at once.
func (j *Jobs[T]) RetryNow() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for key, s := range j.states {
		s.RetryAt = time.Time{}
		j.states[key] = s
	}
}

// Forget makes every job that does not run now one that has never started.
func (j *Jobs[T]) Forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.states, func(key Key, s State[T]) bool {
		if !s.Running {
			j.backoff.Forget(key)
		}
		return !s.Running
	})
}

type noBackoff struct{ error }

func (e noBackoff) Unwrap() error { return e.error }

// NoBackoff marks the error of a run that does no harm when it is repeated soon.
func NoBackoff(err error) error { return noBackoff{err} }
