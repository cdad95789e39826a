package background_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/shturval-updater/shturval-updater/internal/base/background"
)

var (
	noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	web  = background.Key{Subject: "web", Purpose: "update"}
)

func newJobs() (*background.Jobs[string], <-chan struct{}) {
	ended := make(chan struct{})
	return background.New[string](clocktesting.NewFakePassiveClock(noon), func() { ended <- struct{}{} }), ended
}

func TestAJobRunsOnceAndOutlivesItsContext(t *testing.T) {
	jobs, ended := newJobs()
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	held := func(ctx context.Context) (string, error) { <-release; return "first", ctx.Err() }
	second := func(context.Context) (string, error) { return "second", nil }
	jobs.Start(ctx, web, held)
	jobs.Start(ctx, web, second)
	jobs.Start(ctx, background.Key{Subject: "db"}, held)
	if got := jobs.Running(); !slices.Equal(got, []string{"db", "web"}) {
		t.Errorf("Running() = %v", got)
	}
	cancel()
	close(release)
	<-ended
	<-ended
	jobs.Start(t.Context(), web, second)
	if s := jobs.State(web); !s.Done || s.Result != "first" || s.Err != nil || len(jobs.Running()) > 0 {
		t.Errorf("State() = %+v, with %v running", s, jobs.Running())
	}
	if s := jobs.State(background.Key{Subject: "web", Purpose: "remove"}); s.Done {
		t.Errorf("another purpose has the state %+v", s)
	}
}

func TestAFailureBacksOffAndStaysUntilItIsFixed(t *testing.T) {
	jobs, ended := newJobs()
	failure := errors.New("hook failed")
	var seconds []float64
	for range 8 {
		jobs.Start(t.Context(), web, func(context.Context) (string, error) { return "", failure })
		<-ended
		seconds = append(seconds, jobs.State(web).RetryAt.Sub(noon).Seconds())
	}
	if want := []float64{15, 30, 60, 120, 240, 480, 600, 600}; !slices.Equal(seconds, want) {
		t.Errorf("waits %v seconds, want %v", seconds, want)
	}
	jobs.RetryNow()
	if s := jobs.State(web); s.RetryAt.After(noon) || s.Done {
		t.Errorf("after RetryNow: %+v", s)
	}
	var during background.State[string]
	jobs.Start(t.Context(), web, func(context.Context) (string, error) { during = jobs.State(web); return "fixed", nil })
	<-ended
	if after := jobs.State(web); !during.Running || !errors.Is(during.Err, failure) || after.Err != nil || !after.Done {
		t.Errorf("got %+v during the next run and %+v after it", during, after)
	}
}

func TestAHarmlessFailureIsRepeatedSoonAndCanBeForgotten(t *testing.T) {
	jobs, ended := newJobs()
	held := errors.New("rolled back")
	for range 3 {
		jobs.Start(t.Context(), web, func(context.Context) (string, error) { return "", background.NoBackoff(held) })
		<-ended
	}
	if s := jobs.State(web); s.RetryAt.Sub(noon) != 15*time.Second || !errors.Is(s.Err, held) {
		t.Errorf("after three runs: %+v", s)
	}
	release, db := make(chan struct{}), background.Key{Subject: "db"}
	jobs.Start(t.Context(), db, func(context.Context) (string, error) { <-release; return "", nil })
	if jobs.Forget(); jobs.State(web).Err != nil || !jobs.State(db).Running {
		t.Errorf("after Forget: %+v and %+v", jobs.State(web), jobs.State(db))
	}
	close(release)
	<-ended
}
