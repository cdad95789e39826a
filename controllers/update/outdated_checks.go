package update

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// checkedAtOnce bounds the time of one look, as each node has a run of its own.
const checkedAtOnce = 4

// outdatedChecks spares an outdated node that has not passed a run of the checks at each look. Its failures are in the record.
type outdatedChecks struct {
	refused    refusals
	generation int64
	// again is when the next look is due for their sake, or 0.
	again time.Duration
}

// refusals are by node.
type refusals map[string]refusal

type refusal struct {
	message string
	at      time.Time
}

// due is true for a node that has not been refused lately.
func (r refusals) due(node string, now time.Time) bool { return now.Sub(r[node].at) >= blockedPoll }

// keep forgets the nodes that are no longer late, and all of them when the spec changes, as by a waiver.
func (c *outdatedChecks) keep(nodes []kubeadm.Node, generation int64) {
	if c.refused == nil || c.generation != generation {
		c.refused, c.generation = refusals{}, generation
	}
	names := sets.New[string]()
	for _, n := range nodes {
		names.Insert(n.Name)
	}
	maps.DeleteFunc(c.refused, func(node string, _ refusal) bool { return !names.Has(node) })
}

// checkAndStart gives its verdict to each operation that a person has made, and makes one for each node of a window that passes.
func (r *reconciler) checkAndStart(ctx context.Context, w desiredState, step outdatedStep) error {
	operations := step.check
	for _, n := range step.start {
		op := operation.New(n, v1.OperationUpdate)
		op.Annotations = map[string]string{scheduleAnnotation: step.schedule}
		operations = append(operations, *op)
	}
	if len(operations) > 0 {
		r.late.again = poll
	} else if len(r.late.refused) > 0 {
		r.late.again = blockedPoll
	}
	for _, op := range operations[:min(len(operations), checkedAtOnce)] {
		blocker := r.checkLate(ctx, w, &op)
		if delete(r.late.refused, op.Name); blocker != nil {
			r.late.refused[op.Name] = refusal{blocker.Message, r.clock.Now()}
		}
		if err := r.giveVerdict(ctx, op.DeepCopy(), blocker); err != nil {
			return err
		}
	}
	return nil
}

// giveVerdict creates an operation that is not stored yet only if its node has passed.
func (r *reconciler) giveVerdict(ctx context.Context, op *v1.ShturvalNodeOperation, blocker *report.Problem) error {
	before := op.DeepCopy()
	metav1.SetMetaDataAnnotation(&op.ObjectMeta, v1.ChecksAnnotation, operation.Verdict(blocker))
	switch {
	case op.UID == "" && blocker == nil:
		return operation.Start(ctx, r.client, op)
	case op.UID == "":
		return nil
	}
	before.UID = "" // The patch then names the UID, and so spares a later operation of the node.
	if err := r.client.Patch(ctx, op, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the checks' result for node %s: %w", op.Name, err)
	}
	return nil
}

// checkLate returns what keeps an operation's node from being brought up, or nil.
func (r *reconciler) checkLate(ctx context.Context, w desiredState, op *v1.ShturvalNodeOperation) (blocker *report.Problem) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	rec := w.record
	stop := preflight.Stop{Hop: rec.NodeRelease.Hop}
	src, err := source.Open(ctx, r.client)
	if err == nil {
		defer src.Close()
		stop.Release, err = r.releases.Of(ctx, src, stop.Hop)
	}
	if err != nil {
		reason := v1.ReasonCheckUnknown
		if problem, ok := errors.AsType[*report.Problem](err); ok {
			reason = problem.Reason
		}
		return &report.Problem{Reason: reason, Message: fmt.Sprintf("Node %s cannot be checked, and is untouched: %v", op.Name, err)}
	}
	in := r.checksFor(withWaivers(w.update, op, rec.Current, stop.Version), rec,
		preflight.Route{From: channel.Position{Installed: rec.Current}, Target: stop.Version, Stops: []preflight.Stop{stop}})
	in.Channel = src.Spec
	blocker, rec.Failures = preflight.Late(ctx, in, op.Name)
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
