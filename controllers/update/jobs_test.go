package update

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

type jobState = background.State[helm.Result]

var (
	errHook = errors.New("hook failed")

	fresh      = jobState{}
	busy       = jobState{Running: true}
	unchanged  = jobState{Done: true}
	changed    = jobState{Done: true, Result: helm.Result{Changed: true}}
	backingOff = jobState{Err: errHook, RetryAt: noon.Add(time.Second)}
	dueAgain   = jobState{Err: errHook, RetryAt: noon}
)

// jobsIn names its jobs a, b, c and so on.
func jobsIn(states ...jobState) []job {
	jobs := make([]job, len(states))
	for i, s := range states {
		name := string(rune('a' + i))
		jobs[i] = job{service: name, release: helm.Name{Namespace: "ns", Name: name}, State: s}
	}
	return jobs
}

func lastNeeds(service string, jobs []job) []job {
	jobs[len(jobs)-1].dependsOn = []string{service}
	return jobs
}

func begun(jobs []job) []job {
	jobs[len(jobs)-1].begun = true
	return jobs
}

func TestDue(t *testing.T) {
	for name, tt := range map[string]struct {
		jobs []job
		want []int
	}{
		"independent jobs go together":     {jobsIn(fresh, changed, fresh), []int{0, 2}},
		"running ones take room":           {jobsIn(fresh, fresh, fresh, fresh, busy), []int{0, 1, 2}},
		"a dependency runs":                {lastNeeds("a", jobsIn(busy, fresh)), nil},
		"a dependency is done":             {lastNeeds("a", jobsIn(unchanged, fresh)), []int{1}},
		"a dependency of an earlier stage": {lastNeeds("cni", jobsIn(fresh)), []int{0}},
		"a failure starts nothing new":     {jobsIn(fresh, backingOff), nil},
		"only the failed one is tried":     {jobsIn(fresh, dueAgain), []int{1}},
		"and one that had begun":           {begun(jobsIn(backingOff, fresh, fresh)), []int{2}},
		"a failed one's dependency starts": {lastNeeds("a", jobsIn(fresh, dueAgain)), []int{0}},
	} {
		if got := due(tt.jobs, noon); !slices.Equal(got, tt.want) {
			t.Errorf("%s: due() = %v, want %v", name, got, tt.want)
		}
	}
}

// drawJobs draws dependencies without a circle, in any order of the list.
func drawJobs(t *rapid.T) []job {
	jobs := make([]job, rapid.IntRange(1, 10).Draw(t, "services"))
	for i := range jobs {
		jobs[i].service = strconv.Itoa(i)
		for earlier := range i {
			if rapid.IntRange(0, 3).Draw(t, "depends") == 3 {
				jobs[i].dependsOn = append(jobs[i].dependsOn, strconv.Itoa(earlier))
			}
		}
	}
	return rapid.Permutation(jobs).Draw(t, "order")
}

func TestServicesRunInDependencyOrderAndAllFinish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs, done := drawJobs(t), map[string]bool{}
		var active []int
		for failures := 3; len(done) < len(jobs); {
			for _, i := range due(jobs, noon) {
				if j := jobs[i]; j.Running || j.Done || slices.ContainsFunc(j.dependsOn, func(s string) bool { return !done[s] }) {
					t.Fatalf("%+v starts, with %v done", j, done)
				}
				jobs[i].Running, active = true, append(active, i)
			}
			if state := summarize(jobs, upgrading).state; len(active) == 0 || len(active) > jobsInFlight || state != v1.StageRunning && state != v1.StageFailed {
				t.Fatalf("the stage is %s and runs %d jobs, with %d of %d done", state, len(active), len(done), len(jobs))
			}
			i := rapid.SampledFrom(active).Draw(t, "ends")
			active = slices.DeleteFunc(active, func(other int) bool { return other == i })
			if failures > 0 && rapid.Bool().Draw(t, "fails") {
				jobs[i].State, failures = dueAgain, failures-1
			} else {
				jobs[i].State, done[jobs[i].service] = changed, true
			}
		}
		if p := summarize(jobs, upgrading); p.state != v1.StageCompleted {
			t.Fatalf("all jobs are done, and the stage is %+v", p)
		}
	})
}

func TestAPersonsActIsToldBeforeAnyFailure(t *testing.T) {
	p := summarize(jobsIn(backingOff, jobState{Err: background.NoBackoff(&helm.Stop{ByHand: true})}), upgrading)
	if p.state != v1.StageFailed || p.reason != v1.ReasonChangedByHand || !strings.Contains(p.message, "ns/b") || strings.Contains(p.message, "tried again") {
		t.Errorf("summarize() = %+v", p)
	}
}

func TestSummarize(t *testing.T) {
	away := func(err error) jobState { return jobState{Err: fmt.Errorf("pull: %w", err)} }
	forbidden := func(why string) jobState {
		return away(apierrors.NewForbidden(schema.GroupResource{Resource: "jobs"}, "", errors.New(why)))
	}
	left := jobState{Done: true, Result: helm.Result{Left: "is excluded"}}
	for _, tt := range []struct {
		jobs  []job
		state v1.StageState
		words string
	}{
		{nil, v1.StageSkipped, "Nothing to update"},
		{jobsIn(unchanged, left), v1.StageSkipped, "Nothing to update; b is excluded"},
		{jobsIn(changed, unchanged, changed), v1.StageCompleted, "Updated a, c"},
		{jobsIn(changed, busy, fresh), v1.StageRunning, "Updating b (1 of 3 done)"},
		{jobsIn(busy, backingOff), v1.StageFailed, "Helm release ns/b: hook failed"},
		{jobsIn(jobState{Running: true, Err: errHook}), v1.StageFailed, "hook failed"},
		{jobsIn(away(syscall.ECONNREFUSED)), v1.StageRunning, "a is tried again: pull"},
		{jobsIn(away(bundle.ErrUnreachable)), v1.StageRunning, "a is tried again: pull"},
		{jobsIn(away(http2.StreamError{Code: http2.ErrCodeInternal})), v1.StageRunning, "a is tried again: pull"},
		{jobsIn(forbidden(`User "updater" cannot watch resource "jobs"`)), v1.StageRunning, "a is tried again: pull"},
		{jobsIn(forbidden("exceeded quota: full")), v1.StageFailed, "exceeded quota"},
		{jobsIn(away(helm.ErrNotYet)), v1.StageRunning, "a is tried again: pull: it waits"},
		{jobsIn(jobState{Done: true, Result: helm.Result{Changed: true, Predecessors: []string{"old is excluded"}}}), v1.StageCompleted, "Updated a; old is excluded"},
		{jobsIn(away(bundle.ErrIncomplete)), v1.StageFailed, "pull"},
	} {
		if p := summarize(tt.jobs, upgrading); p.state != tt.state || !strings.Contains(p.message, tt.words) || (p.reason == v1.ReasonHelmFailed) != (tt.state == v1.StageFailed) {
			t.Errorf("summarize() = %+v, want %s with %q", p, tt.state, tt.words)
		}
	}
}
