package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// checkedAtOnce bounds the time of one run, as each node has checks of its own.
const checkedAtOnce = 4

// refusals spare an outdated node that has not passed a run of the checks at each reconcile. They are by node.
type refusals map[string]refusal

type refusal struct {
	message string
	at      time.Time
}

// due is true for a node that has not been refused lately.
func (r refusals) due(node string, now time.Time) bool { return now.Sub(r[node].at) >= blockedPoll }

// verdict is what the checks say of an operation's node. blocker is nil if it has passed.
type verdict struct {
	// operation has no UID if it is yet to be created.
	operation v1.ShturvalNodeOperation
	blocker   *report.Problem
}

func (v verdict) annotated() *v1.ShturvalNodeOperation {
	op := v.operation.DeepCopy()
	metav1.SetMetaDataAnnotation(&op.ObjectMeta, v1.ChecksAnnotation, operation.Verdict(v.blocker))
	return op
}

// noteRefusals forgets the nodes that are no longer outdated, and all of them when the spec changes, as by a waiver.
func (p *planner) noteRefusals(nodes []kubeadm.Node, verdicts []verdict) refusals {
	kept := refusals{}
	for _, n := range nodes {
		if earlier, is := p.refused[n.Name]; is && p.refusedIn == p.update.Generation {
			kept[n.Name] = earlier
		}
	}
	for _, v := range verdicts {
		if delete(kept, v.operation.Name); v.blocker != nil {
			kept[v.operation.Name] = refusal{v.blocker.Message, p.now}
		}
	}
	p.d.results.refused, p.d.results.refusedIn = kept, p.update.Generation
	return kept
}

// checkAndStart gives its verdict to each operation that a person has made, and makes one for each node of a window that has passed.
func (p *planner) checkAndStart(step outdatedStep, verdicts []verdict) {
	operations := step.check
	for _, n := range step.start {
		op := operation.New(n, v1.OperationUpdate)
		op.Annotations = map[string]string{scheduleAnnotation: step.schedule}
		operations = append(operations, *op)
	}
	for _, v := range verdicts {
		i := slices.IndexFunc(operations, func(op v1.ShturvalNodeOperation) bool { return op.UID == "" && op.Spec == v.operation.Spec })
		if v.operation.UID != "" {
			p.d.verdicts = append(p.d.verdicts, v)
		} else if v.blocker == nil && i >= 0 {
			p.d.start = append(p.d.start, *verdict{operation: operations[i]}.annotated())
		}
	}
	if len(operations) > 0 && len(verdicts) == 0 {
		p.askChecks(checkRequest{nodes: operations[:min(len(operations), checkedAtOnce)]}, p.record.NodeRelease.Digest)
	}
	if len(operations) > 0 {
		p.d.recheck = poll
	} else if len(p.d.results.refused) > 0 {
		p.d.recheck = blockedPoll
	}
}

// checkNode returns what keeps an operation's node from being brought up, or nil.
func (c checker) checkNode(ctx context.Context, request checkRequest, op *v1.ShturvalNodeOperation, result *checkResult) (blocker *report.Problem) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	rec, in := request.record, c.cluster
	stop := preflight.Stop{Hop: rec.NodeRelease.Hop}
	ch, err := source.Channel(ctx, in.Client)
	if err == nil {
		stop.Release, err = c.releases.Of(ctx, in.Client, ch, stop.Hop)
	}
	if err != nil {
		reason := v1.ReasonCheckUnknown
		if problem, ok := errors.AsType[*report.Problem](err); ok {
			reason = problem.Reason
		}
		return &report.Problem{Reason: reason, Message: fmt.Sprintf("Node %s cannot be checked, and is untouched: %v", op.Name, err)}
	}
	in.Route = preflight.Route{From: channel.Position{Installed: rec.Current}, Target: stop.Version, Stops: []preflight.Stop{stop}}
	in.Update, in.Channel, in.Failures = withWaivers(request.update, op, rec.Current, stop.Version), ch.Spec, result.failures
	blocker, result.failures = preflight.Outdated(ctx, in, op.Name)
	return blocker
}

// withWaivers returns a copy of the update in which those of an operation, and those for the installed version, are for the nodes' release.
func withWaivers(u *v1.ShturvalUpdate, op *v1.ShturvalNodeOperation, installed, release string) *v1.ShturvalUpdate {
	u = u.DeepCopy()
	for _, check := range preflight.Waivable {
		if operation.Waives(op, check) || u.Spec.Waives(check, installed) {
			u.Spec.Waive = append(u.Spec.Waive, v1.Waiver{Check: check, Version: release})
		}
	}
	return u
}
