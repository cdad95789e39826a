// Package recent shares reads among callers that come often and can do with a result that is a moment old.
package recent

import (
	"context"
	"sync"
	"time"
)

// readTimeout limits a read, which outlives the call that has begun it.
const readTimeout = time.Minute

// Value is the result of a read, or its error. It is safe for concurrent use.
type Value[T any] struct {
	mu           sync.Mutex
	begun, ended *reading[T]
}

type reading[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

func (r *reading[T]) within(age time.Duration) bool { return r != nil && time.Since(r.began) < age }

// Get answers from a read that began less than maxAge before the call. At half that age
// it begins the next, so that callers who keep coming do not wait. They must not change the result.
func (v *Value[T]) Get(ctx context.Context, maxAge time.Duration, read func(context.Context) (T, error)) (T, error) {
	v.mu.Lock()
	if !v.begun.within(maxAge / 2) {
		v.begun = v.begin(ctx, read)
	}
	answer := v.begun
	if v.ended.within(maxAge) {
		answer = v.ended
	}
	v.mu.Unlock()
	<-answer.done
	return answer.value, answer.err
}

// Forget makes the next Get wait for a read of its own.
func (v *Value[T]) Forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.begun, v.ended = nil, nil
}

func (v *Value[T]) begin(ctx context.Context, read func(context.Context) (T, error)) *reading[T] {
	r := &reading[T]{began: time.Now(), done: make(chan struct{})}
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer cancel()
		r.value, r.err = read(ctx)
		v.mu.Lock()
		defer v.mu.Unlock()
		if close(r.done); v.begun == r {
			v.ended = r
		}
	}()
	return r
}
