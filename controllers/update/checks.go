package update

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

const (
	planTimeout = 4 * time.Minute
	// freshFor is how long a result counts. It is seen at once, unless the API server is away.
	freshFor = 30 * time.Second
)

// checksKey is the one job that runs checks, so no two runs overlap.
var checksKey = background.Key{Subject: "the checks"}

// checkRequest asks for the checks of a route, or else for those of outdated nodes.
type checkRequest struct {
	// question is all that the result depends on in the specs, and channel the resourceVersion of the channel.
	question, channel string
	update            *v1.ShturvalUpdate
	record            *record.Record

	target string
	// halted is true if no former work is under way, beside which the checks of a new hop would mislead.
	halted bool
	nodes  []v1.ShturvalNodeOperation
}

type checkResult struct {
	question, channel string
	ended             time.Time
	failures          report.Memory
	verdicts          []verdict

	// err says why the route could not be judged, or its redirects not be found.
	err error
	// refusal is why the route cannot be taken. blocker is that, or else a check that has failed.
	refusal *report.Problem
	blocker error
	// resumed is true if the route goes on with the unfinished hop.
	resumed bool
	// summary is nil if the checks have to wait for a halt. proving is set while the nodes' pulls are all that is not known.
	summary   *v1.Preflight
	proving   string
	hops      []v1.Hop
	revision  int64
	redirects map[string]string
}

func (p *planner) question(about []string) string {
	return fmt.Sprint(p.update.UID, p.update.Generation, []string{p.record.Current, p.record.Floor()}, about)
}

// askChecks begins a run, unless there is one. Its end brings a reconcile.
func (p *planner) askChecks(request checkRequest, about ...string) {
	if p.checks.Running || p.d.runChecks != nil {
		return
	}
	request.question, request.update, request.record = p.question(about), p.update.DeepCopy(), p.record.Clone()
	if p.d.runChecks = &request; p.channelObject != nil {
		request.channel = p.channelObject.ResourceVersion
	}
}

// answerTo drops a result if the request has changed: the checks take time, in which a window may close or a person may say stop.
func (p *planner) answerTo(about ...string) (result checkResult, answered bool) {
	result = p.checks.Result
	return result, p.checks.Done && result.question == p.question(about) && p.checksAge < freshFor
}

// checker runs the checks beside the reconciler, which so answers a pause or a cancel meanwhile.
type checker struct {
	// cluster is the part of the input that never changes.
	cluster  preflight.Input
	clock    clock.PassiveClock
	releases *source.Releases
	pulls    *pullcheck.Prover
}

func (c checker) run(ctx context.Context, request checkRequest) checkResult {
	result := checkResult{question: request.question, channel: request.channel, failures: request.record.Failures}
	for _, op := range request.nodes {
		result.verdicts = append(result.verdicts, verdict{op, c.checkNode(ctx, request, &op, &result)})
	}
	if request.target != "" {
		result.err = c.checkRoute(ctx, request, &result)
	}
	result.ended = c.clock.Now()
	return result
}

func (c checker) checkRoute(ctx context.Context, request checkRequest, result *checkResult) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	u, rec, in := request.update, request.record, c.cluster
	if u.Status.ObservedGeneration != u.Generation {
		c.pulls.Doubt()
	}
	running, _ := rec.Hop()
	in.Update, in.Failures, in.From, in.Target = u, rec.Failures, channel.Position{Installed: rec.Current, Floor: running.Version}, request.target
	src, err := source.Open(ctx, in.Client)
	if err == nil {
		defer src.Close()
		in.Channel, err = src.Spec, verify(ctx, &in.Route, src, rec.Route)
	}
	if report.IsProblem(err) {
		in.Refuse("The channel", err)
	} else if err != nil {
		return err
	}
	if result.refusal = in.Refusal(); result.refusal == nil {
		if result.resumed = in.Stops[0].Digest == running.Digest; !result.resumed && !request.halted {
			return nil
		}
	}
	proving := false
	in.Pulls = func(_ context.Context, request pullcheck.Request) (found report.Findings) {
		found, proving = c.pulls.Check(request)
		return found
	}
	plan := preflight.Run(ctx, in)
	result.failures, result.summary = plan.Failures, &v1.Preflight{Version: in.Target, Time: metav1.NewTime(c.clock.Now()), Checks: plan.Summary()}
	if proving {
		result.proving, _ = c.pulls.Progress()
	} else if result.blocker = plan.Blocker(); result.blocker == nil {
		result.hops, result.revision = hopsOf(in.Stops), in.Revision()
		result.redirects, err = findRedirects(ctx, src, rec, in.Stops[0].Release, plan.Route[0].Services, provesEveryName(plan))
		return err
	}
	return nil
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
