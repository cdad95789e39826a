package update

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// noWay holds the refusals that only a new map would lift.
var noWay = []string{v1.ReasonReleaseWithdrawn, v1.ReasonNoRoute, v1.ReasonTargetUnknown}

// plan comes before every hop, and when one is taken up again. It has the whole route that is left checked,
// so a release that was withdrawn or damaged meanwhile is never begun.
func (p *planner) plan(target v1.Target) (state, error) {
	u := p.update
	if result, answered := p.answerTo(target.Version, target.Schedule); answered {
		return p.conclude(target, result)
	}
	// The other checks ask every kubelet, and need not do so at each step of the pulls.
	if p.proving != "" && u.Status.Phase == v1.PhaseUpdating && u.Status.ObservedGeneration == u.Generation {
		return checking(p.proving), nil
	}
	_, unfinished := p.record.Hop()
	p.askChecks(checkRequest{target: target.Version, halted: len(p.ifHalted().busy) == 0 && (p.record.Stopped || !unfinished)}, target.Version, target.Schedule)
	return state{}, nil
}

func (p *planner) conclude(target v1.Target, result checkResult) (state, error) {
	rec := p.record
	if _, unfinished := rec.Hop(); result.refusal != nil && !unfinished && slices.Contains(noWay, result.refusal.Reason) {
		rec.Scheduled = nil
	}
	if now, before := result.summary, p.update.Status.Preflight; now != nil && (before == nil || before.Version != now.Version || !equality.Semantic.DeepEqual(before.Checks, now.Checks)) {
		// It is not in the record, whose every change brings another run.
		p.update.Status.Preflight = now
	}
	if result.err != nil {
		return state{}, result.err
	}
	var former halted
	if !result.resumed || result.blocker != nil {
		former = p.halt()
	}
	// A later release takes over from a stuck one. The failure stays on the node, which the new hop takes first.
	switch stuck := slices.DeleteFunc(former.failed, needsNoHop); {
	case result.proving != "":
		return checking(result.proving), nil
	case result.blocker != nil:
		// A poll of the channel that came during the checks has asked for another run.
		if p.channelObject != nil && p.channelObject.ResourceVersion != result.channel {
			p.d.recheck = atOnce
		}
		return state{}, result.blocker
	case len(former.busy) > 0:
		return waitingFor(former.busy), nil
	case result.summary == nil:
		p.d.recheck = atOnce
		return state{}, nil
	case len(stuck) > 0:
		p.d.end = append(p.d.end, stuck...)
		return waitingFor(nodesOf(stuck)), nil
	}
	return p.beginHop(target, result), nil
}

func (p *planner) beginHop(target v1.Target, result checkResult) state {
	rec, next := p.record, result.hops[0]
	if !result.resumed {
		p.announce(corev1.EventTypeNormal, "HopStarted", fmt.Sprintf("Updating from %s to %s", rec.Current, next.Version))
	}
	// What the nodes have answered before the checks no longer counts.
	p.d.stopRedirects, p.d.redirects = true, nil
	p.begin(target, result.hops)
	rec.Redirects, rec.RedirectsFor, rec.MapRevision = result.redirects, redirectsKey(next, p.update), result.revision
	rec.Failures = slices.DeleteFunc(rec.Failures, func(f report.Failure) bool { return p.update.Spec.Waives(f.Check, target.Version) })
	return updating("Updating to " + next.Version)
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
