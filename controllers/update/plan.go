package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

const planTimeout = 4 * time.Minute

// noWay holds the refusals that only a new map would lift.
var noWay = []string{v1.ReasonReleaseWithdrawn, v1.ReasonNoRoute, v1.ReasonTargetUnknown}

// plan runs before every hop, and when one is taken up again. It checks the whole route that is left,
// so a release that was withdrawn or damaged meanwhile is never begun.
func (r *reconciler) plan(ctx context.Context, w desiredState, target v1.Target) (state, error) {
	u, rec := w.update, w.record
	if u.Status.ObservedGeneration != u.Generation {
		r.pulls.Doubt()
	}
	// The other checks ask every kubelet, and need not do so at each look at the pulls.
	if progress, proving := r.pulls.Progress(); proving && u.Status.Phase == v1.PhaseUpdating && u.Status.ObservedGeneration == u.Generation {
		return checking(progress), nil
	}
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	running, unfinished := rec.Hop()
	in := r.checksFor(u, rec, preflight.Route{From: channel.Position{Installed: rec.Current, Floor: running.Version}, Target: target.Version})
	src, err := source.Open(ctx, r.client)
	if err == nil {
		defer src.Close()
		in.Channel, err = src.Spec, verify(ctx, &in.Route, src, rec.Route)
	}
	if errors.As(err, new(*report.Problem)) {
		in.Refuse("The channel", err)
	} else if err != nil {
		return state{}, err
	}
	refusal := in.Refusal()
	if refusal != nil && !unfinished && slices.Contains(noWay, refusal.Reason) {
		rec.Scheduled = nil
	}
	resumed := refusal == nil && in.Stops[0].Digest == running.Digest
	var former halted
	if !resumed {
		if former, err = r.halt(ctx, rec); err != nil || len(former.busy) > 0 && refusal == nil {
			return waitingFor(former.busy), err
		}
	}
	plan, proving := r.check(ctx, in)
	if rec.Failures = plan.Failures; proving {
		progress, _ := r.pulls.Progress()
		return checking(progress), nil
	} else if blocker := plan.Blocker(); blocker != nil {
		_, err := r.halt(ctx, rec)
		return state{}, cmp.Or(err, blocker)
	}
	// The checks take time, in which the window may have closed or a person may have said stop.
	if latest, err := r.desiredState(ctx, r.client, rec); err != nil || latest.update.Generation != u.Generation || !latest.stillWants(target) {
		return checking("The request has changed"), err
	}
	// A later release takes over from a stuck one. The failure stays on the node, which the new hop takes first.
	if stuck := slices.DeleteFunc(former.failed, needsNoHop); len(stuck) > 0 {
		return waitingFor(nodesOf(stuck)), r.removeOperations(ctx, stuck)
	}
	next := hop{Hop: in.Stops[0].Hop, update: u, record: rec, source: src, release: in.Stops[0].Release}
	if err := next.noteRedirects(ctx, plan.Route[0].Services, provesEveryName(plan)); err != nil {
		return state{}, err
	}
	r.redirects.Stop() // What the nodes have answered before the checks no longer counts.
	if !resumed {
		report.Event(r.events, u, corev1.EventTypeNormal, "HopStarted", fmt.Sprintf("Updating from %s to %s", rec.Current, in.Stops[0].Version))
	}
	w.now = r.clock.Now()
	w.begin(target, hopsOf(in.Stops))
	rec.MapRevision = in.Revision()
	rec.Failures = slices.DeleteFunc(rec.Failures, func(f report.Failure) bool { return u.Spec.Waives(f.Check, target.Version) })
	return updating("Updating to " + in.Stops[0].Version), nil
}

func (r *reconciler) checksFor(u *v1.ShturvalUpdate, rec *record.Record, route preflight.Route) preflight.Input {
	return preflight.Input{
		Route: route, Update: u, Failures: rec.Failures,
		Updater: preflight.Updater{Version: r.self.Version, Image: r.self.Image, HelmRelease: r.self.HelmRelease},
		Config:  r.config, Client: r.client, Clientset: r.clientset, Helm: r.helm,
	}
}

// checking and waitingFor are the states of a request that may yet turn out to be blocked.
func checking(message string) state {
	return state{v1.PhaseUpdating, report.Working(v1.ReasonChecking, message)}
}

func waitingFor(work []string) state {
	return state{v1.PhaseUpdating, report.Working(v1.ReasonWaiting, fmt.Sprintf("Waiting for the work on %s to end", report.Names(work)))}
}

// begin puts a route on record, with the schedule that chose its target.
func (w desiredState) begin(target v1.Target, hops []v1.Hop) {
	now := metav1.NewTime(w.now)
	if target.Schedule == "" {
		w.record.Scheduled = nil
	} else if target.StartTime == nil {
		target.StartTime = &now
		w.record.Scheduled = &record.Scheduled{Target: target, Update: w.update.UID}
	}
	w.record.Asked = bare(w.update.Spec.Version)
	w.record.Follow(hops, now)
}

func (w desiredState) stillWants(target v1.Target) bool {
	req := w.classify()
	return req.action == planRoute && req.target.Version == target.Version && req.target.Schedule == target.Schedule
}

func verify(ctx context.Context, route *preflight.Route, src *source.Source, pinned []v1.Hop) error {
	if src.Spec.Suspend {
		return source.ErrSuspended
	}
	catalog, err := src.Catalog(ctx)
	if err != nil {
		return err
	}
	route.Verify(ctx, src, catalog)
	return checkPins(pinned, hopsOf(route.Stops))
}

func hopsOf(route []preflight.Stop) []v1.Hop {
	var hops []v1.Hop
	for _, stop := range route {
		hops = append(hops, stop.Hop)
	}
	return hops
}

func checkPins(pinned, hops []v1.Hop) error {
	for _, pin := range pinned {
		for _, hop := range hops {
			if hop.Version == pin.Version && hop.Digest != pin.Digest && hop.Digest != "" {
				return &report.Problem{Reason: v1.ReasonContentMismatch, Message: fmt.Sprintf(
					"release %s was %s when this update began, and is %s now; load the original bundle again, or choose a version whose route avoids it",
					hop.Version, pin.Digest, hop.Digest)}
			}
		}
	}
	return nil
}

// check runs the checks, and puts their result into the status in memory. It is not in the
// record, whose every change brings another reconcile, and so another run. proving is true while the nodes' pulls are all that is not known.
func (r *reconciler) check(ctx context.Context, in preflight.Input) (plan *preflight.Plan, proving bool) {
	in.Pulls = func(_ context.Context, request pullcheck.Request) (found report.Findings) {
		found, proving = r.pulls.Look(request)
		return found
	}
	plan = preflight.Run(ctx, in)
	result, status := &v1.Preflight{Version: in.Target, Time: metav1.NewTime(r.clock.Now()), Checks: plan.Summary()}, &in.Update.Status
	if before := status.Preflight; before == nil || before.Version != result.Version || !equality.Semantic.DeepEqual(before.Checks, result.Checks) {
		status.Preflight = result
	}
	return plan, proving
}
