package recent

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/test/fuzzing"
)

func TestMain(m *testing.M) { fuzzing.Run(m, 300) }

const maxAge = 2 * time.Second

// clockRead takes a while, and answers with the time at which it began.
func clockRead(takes time.Duration) func(context.Context) (time.Time, error) {
	return func(ctx context.Context) (time.Time, error) {
		began := time.Now()
		time.Sleep(takes)
		return began, ctx.Err()
	}
}

func TestNoAnswerIsTooOld(t *testing.T) {
	type call struct {
		after, takes time.Duration
		forget       bool
	}
	span := rapid.Map(rapid.IntRange(1, 30), func(n int) time.Duration { return time.Duration(n) * 100 * time.Millisecond })
	calls := rapid.SliceOf(rapid.Custom(func(t *rapid.T) call {
		return call{span.Draw(t, "after"), span.Draw(t, "takes"), rapid.IntRange(0, 4).Draw(t, "forget") == 0}
	}))
	rapid.Check(t, func(rt *rapid.T) {
		var wrong error
		calls := calls.Draw(rt, "calls")
		synctest.Test(t, func(t *testing.T) {
			var (
				v         Value[time.Time]
				forgotten time.Time
			)
			for _, c := range calls {
				if time.Sleep(c.after); c.forget {
					v.Forget()
					forgotten = time.Now()
				}
				asked := time.Now()
				if got, _ := v.Get(t.Context(), maxAge, clockRead(c.takes)); asked.Sub(got) >= maxAge || got.Before(forgotten) {
					wrong = errors.New("an answer is " + asked.Sub(got).String() + " old")
				}
			}
			time.Sleep(time.Minute) // The last read ends.
		})
		if wrong != nil {
			rt.Fatal(wrong)
		}
	})
}

func TestCallersWhoKeepComingDoNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			v     Value[time.Time]
			reads atomic.Int32
		)
		for i := range 100 {
			ctx, cancel := context.WithCancel(t.Context())
			asked := time.Now()
			_, err := v.Get(ctx, maxAge, func(ctx context.Context) (time.Time, error) {
				reads.Add(1)
				return clockRead(300 * time.Millisecond)(ctx)
			})
			if cancel(); err != nil || i > 0 && time.Since(asked) > 0 {
				t.Errorf("call %d has waited %s: %v", i, time.Since(asked), err)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if time.Sleep(time.Minute); reads.Load() != 11 {
			t.Errorf("%d reads in 10.3 s, want one a second", reads.Load())
		}
	})
}

func TestAFailedReadReplacesTheValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Value[int]
		away := errors.New("away")
		get := func(n int, err error) (int, error) {
			defer synctest.Wait()
			return v.Get(t.Context(), maxAge, func(context.Context) (int, error) { return n, err })
		}
		_, _ = get(1, nil)
		time.Sleep(maxAge / 2)
		if n, err := get(0, away); n != 1 || err != nil {
			t.Errorf("while the next read runs: %d, %v", n, err)
		}
		if _, err := get(2, nil); !errors.Is(err, away) {
			t.Errorf("after it has failed: %v", err)
		}
		time.Sleep(maxAge)
		if n, err := get(3, nil); n != 3 || err != nil {
			t.Errorf("later: %d, %v", n, err)
		}
	})
}
