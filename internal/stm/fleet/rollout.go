package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// Rollout takes a fleet to one version.
type Rollout struct {
	admin.Start
	// Clusters come from Arrange. Check and Run keep them current.
	Clusters    []Standing
	Concurrency int
	// Timeout bounds the wait for each cluster, unless it is 0.
	Timeout time.Duration
	// Say is told each cluster's progress, from many goroutines, and also when there is no news.
	Say func(context, progress string)

	stopped atomic.Bool
}

// Check plans the update of each cluster that is yet to start, and notes those that could not. Other clusters get no plan.
func (r *Rollout) Check(ctx context.Context) []*preflight.Plan {
	var clusters []*Standing
	for i := range r.Clusters {
		clusters = append(clusters, &r.Clusters[i])
	}
	return parallel.Map(askedAtOnce, clusters, func(s *Standing) (plan *preflight.Plan) {
		if s.State != NotStarted {
			return nil
		}
		_, err := s.Cluster.Vet(ctx, r.Start)
		if err == nil {
			var p admin.Proposal
			p, err = s.Cluster.Propose(ctx, r.Version, r.Waive)
			plan, s.shown = p.Plan, p.Terms
		}
		if err != nil {
			s.State, s.Message = Refused, err.Error()
			return nil
		} else if plan.Blocked && !r.WhenReady {
			s.State, s.Message = Blocked, "The update would be blocked by "+FailedChecks(plan)
		}
		return plan
	})
}

// Recheck refuses if a plan of Check no longer holds.
func (r *Rollout) Recheck(ctx context.Context) error {
	return cmp.Or(parallel.Map(askedAtOnce, r.Clusters, func(s Standing) error {
		if s.shown == nil {
			return nil
		}
		start := r.Start
		start.Agreed = s.shown.Agree()
		if err := s.Cluster.Recheck(ctx, start); err != nil {
			return fmt.Errorf("%s: %w", s.Context, err)
		}
		return nil
	})...)
}

// FailedChecks names the checks that block a plan.
func FailedChecks(plan *preflight.Plan) string {
	return strings.Join(report.ChecksThatAre(v1.CheckFailed, plan.Checks), ", ")
}

// In names the clusters whose state passes a test.
func (r *Rollout) In(test func(State) bool) (names []string) {
	for _, s := range r.Clusters {
		if test(s.State) {
			names = append(names, s.Context)
		}
	}
	return names
}

// Changes is true if Run may ask a cluster for something, and does not only read.
func (r *Rollout) Changes() bool {
	return len(r.In(State.Stops)) == 0 && slices.ContainsFunc(r.Clusters, func(s Standing) bool {
		return s.State != Done && (s.State != Updating || s.Update.Spec.Version != r.Version)
	})
}

// Run returns once nothing runs and nothing may start. The end of ctx ends only the waiting.
func (r *Rollout) Run(ctx context.Context) {
	type result struct {
		index int
		Standing
	}
	results, busy := make(chan result), 0
	launch := func(i int, work func(context.Context, *Standing), state State) {
		busy++
		go func(s Standing) {
			r.attend(ctx, &s, work)
			results <- result{i, s}
		}(r.Clusters[i])
		r.Clusters[i].State = state
	}
	for i, s := range r.Clusters {
		if s.State == Updating {
			launch(i, r.join, Updating)
		}
	}
	for {
		for _, i := range next(r.Clusters, r.Concurrency) {
			switch {
			case ctx.Err() != nil, r.stopped.Load():
			case r.Clusters[i].State == FailedBefore:
				launch(i, r.start, Retrying)
			default:
				launch(i, r.start, Updating)
			}
		}
		if busy == 0 {
			break
		}
		ended := <-results
		r.Clusters[ended.index], busy = ended.Standing, busy-1
	}
	r.advise()
}

// advise gives each cluster that is not done its remedy.
func (r *Rollout) advise() {
	held := r.In(State.Stops)
	for i := range r.Clusters {
		s := &r.Clusters[i]
		if s.State == FailedBefore {
			s.State = Failed
		}
		if s.State == NotStarted && len(held) > 0 {
			s.Message = "Held back by " + report.Names(held)
		}
		s.Remedy = remedy(*s, r.Version)
	}
}

func remedy(s Standing, version string) string {
	switch s.State {
	case Updating, TimedOut:
		return "The update goes on by itself. To follow it: " + commandFor("update status --watch", s.Context)
	case Failed:
		return "Fix the cause, and the update goes on. See: " + commandFor("update status", s.Context)
	case Blocked:
		text := "Fix or waive what blocks it. See: " + commandFor("update plan "+version, s.Context)
		if target := s.Update.Status.Target; target != nil && target.Version == version && target.Schedule == "" {
			text += "\nThe version stays requested there, so the update starts once nothing blocks it"
		}
		return text
	case Paused:
		return "Leave it out with --except, or go on: " + commandFor("update resume", s.Context)
	case Cancelled:
		return "Leave it out with --except, or update it by itself: " + commandFor("update start "+version, s.Context)
	case Refused:
		return "Fix that, or leave it out with --except. See: " + commandFor("update list", s.Context)
	case Unreachable:
		return "Fix that, or leave it out with --except. An API server that is being upgraded is back within minutes"
	}
	return ""
}
