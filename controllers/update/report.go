package update

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/operator/status"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// reporter writes the status, and then the events.
type reporter struct {
	client client.Client
	events events.EventRecorder
	clock  clock.PassiveClock
	work   *work
}

// report tells of the record's changes even if the status cannot be written, as no later reconcile would.
func (r reporter) report(ctx context.Context, d decision, failure error) error {
	if d.update.UID == "" {
		return nil
	}
	if failure != nil {
		d.state = state{retryPhase(d.record, d.before.Phase), report.AsOutcome(failure)}
	}
	err := r.writeStatus(ctx, d)
	for _, e := range d.events {
		report.Event(r.events, d.update, e.kind, e.reason, e.message)
	}
	return err
}

func (r reporter) writeStatus(ctx context.Context, d decision) error {
	if d.state.phase == "" {
		return nil
	}
	u := d.update.DeepCopy()
	u.Status.ObservedGeneration, u.Status.Phase = u.Generation, d.state.phase
	d.state.Set(&u.Status.Conditions, u.Generation, metav1.NewTime(d.now))
	if equality.Semantic.DeepEqual(d.before, u.Status) {
		return nil
	}
	if err := status.Update.Apply(ctx, r.client, u); err != nil {
		return err
	}
	r.work.reported = r.clock.Now()
	d.state.Announce(r.events, u, report.Of(d.before.Conditions))
	if now, before := u.Status.LateNodes, d.before.LateNodes; now != nil && (before == nil || now.Count > before.Count || now.Failed && !before.Failed) {
		report.Event(r.events, u, corev1.EventTypeWarning, "NodesLate", now.Message)
	}
	return nil
}

// retryPhase is the phase while an error is being outlasted.
func retryPhase(rec *record.Record, before v1.Phase) v1.Phase {
	if rec == nil || rec.Stopped || rec.Stage() == nil {
		return cmp.Or(before, v1.PhaseIdle)
	} else if rec.Stage().State == v1.StageFailed {
		return v1.PhaseFailed
	}
	return v1.PhaseUpdating
}
