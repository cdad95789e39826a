package repair

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/operator/status"
)

// The bounds in the CRDs.
const (
	maxListed = 20
	maxOwners = 256
)

// eventsAtOnce keeps an outage's many events from holding up the repairs. The rest follow with the next reconciles.
const eventsAtOnce = 100

var reasons = map[v1.RepairState]string{
	v1.RepairRunning: v1.ReasonRepairStarted, v1.RepairCompleted: v1.ReasonRepairCompleted,
	v1.RepairFailed: v1.ReasonRepairFailed, v1.RepairCalledOff: v1.ReasonRepairCalledOff,
}

// announce records each new decision on the Node and on the Machine, also where those are gone.
func (r *reconciler) announce(ctx context.Context, l *snapshot, before []repair.Entry, step repair.Step) (err error) {
	for _, e := range step.Entries {
		known := slices.ContainsFunc(before, func(b repair.Entry) bool {
			return b.MachineUID == e.MachineUID && b.StartTime.Equal(&e.StartTime) && b.State == e.State
		})
		if !known {
			err = errors.Join(err, r.event(ctx, l, e, reasons[e.State], e.Message))
		}
	}
	said, room := map[string]string{}, eventsAtOnce
	for _, h := range step.Held {
		var about repair.Entry
		if h.Node != nil {
			about.Node, about.NodeUID = h.Node.Name, h.Node.UID
		}
		if h.Machine != nil {
			about.Machine, about.MachineUID = h.Machine.Name, h.Machine.UID
		}
		if said[h.Name()] = r.said[h.Name()]; said[h.Name()] != h.Reason && room > 0 {
			said[h.Name()], room = h.Reason, room-1
			err = errors.Join(err, r.event(ctx, l, about, h.Reason, h.Message))
		}
	}
	r.said = said
	return err
}

func (r *reconciler) event(ctx context.Context, l *snapshot, about repair.Entry, reason, message string) (err error) {
	kind := corev1.EventTypeWarning
	if reason == v1.ReasonRepairCompleted || reason == v1.ReasonRepairCalledOff {
		kind = corev1.EventTypeNormal
	}
	ctrl.LoggerFrom(ctx).Info(message, "node", about.Node, "machine", about.Machine, "reason", reason)
	if about.Node != "" {
		node := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: about.Node, UID: about.NodeUID}
		err = r.client.Create(ctx, report.NewEvent(node, kind, reason, message))
	}
	if about.Machine != "" && l.api != nil {
		err = errors.Join(err, l.api.Announce(ctx, about.Machine, about.MachineUID, kind, reason, message))
	}
	return err
}

// report copies the repairs into the status of the ShturvalUpdate, and of each pool.
func (r *reconciler) report(ctx context.Context, l *snapshot, step repair.Step) (err error) {
	for _, pool := range l.View.Pools {
		repairs, owners := statusOf(step, pool.Name), owners(l, pool)
		if !equality.Semantic.DeepEqual(repairs, pool.Status.Repairs) || !slices.Equal(owners, pool.Status.Owners) {
			pool.Status.Repairs, pool.Status.Owners = repairs, owners
			err = errors.Join(err, status.Repair.Apply(ctx, r.client, pool.DeepCopy()))
		}
	}
	before, s := l.update.DeepCopy(), &l.update.Status
	if s.Repairs = statusOf(step, ""); l.Unseen == nil {
		noteTemplates(l)
	}
	if equality.Semantic.DeepEqual(before.Status, *s) {
		return err
	}
	return errors.Join(err, status.Repair.Apply(ctx, r.client, l.update))
}

// owners keeps those that have no node now, as nothing else would tell whose settings their machines have.
func owners(l *snapshot, pool v1.ShturvalNodePool) (names []string) {
	if l.Unseen != nil {
		return pool.Status.Owners
	}
	for _, o := range l.Inventory.Owners {
		i := slices.IndexFunc(o.Machines, func(m *clusterapi.Machine) bool { return m.Node != nil })
		if i < 0 && slices.Contains(pool.Status.Owners, o.String()) || i >= 0 && slices.Contains(l.budget.PoolsOf(o.Machines[i].Node.Name), pool.Name) {
			names = append(names, o.String())
		}
	}
	return names[:min(len(names), maxOwners)]
}

// statusOf is that of one pool, or of all for "".
func statusOf(step repair.Step, pool string) (s v1.RepairStatus) {
	for _, e := range step.Entries {
		if (pool == "" || e.Pool == pool) && len(s.Recent) < maxListed {
			s.Recent = append(s.Recent, e.Repair)
		}
	}
	// Whoever has asked waits for the answer, so that is never crowded out.
	for _, requested := range []bool{true, false} {
		for _, h := range step.Held {
			if h.Requested == requested && (pool == "" || h.Pool != nil && h.Pool.Name == pool) && len(s.Held) < maxListed {
				s.Held = append(s.Held, v1.HeldRepair{Name: h.Name(), Requested: requested, Reason: h.Reason, Message: h.Message})
			}
		}
	}
	return s
}

// noteTemplates warns of what a repair, or a scale-up, would bring back.
func noteTemplates(l *snapshot) {
	conditions, outdated := &l.update.Status.Conditions, l.Inventory.Outdated()
	if len(outdated) == 0 {
		meta.RemoveStatusCondition(conditions, v1.ConditionTemplatesOutdated)
		return
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v1.ConditionTemplatesOutdated, Status: metav1.ConditionTrue, Reason: v1.ReasonUpdatedInPlace, LastTransitionTime: metav1.NewTime(l.Now),
		Message: report.Clip("These would create nodes on an older Kubernetes than their nodes run: " + strings.Join(outdated, ", ") +
			". To give one a newer template: stm pool cycle POOL --kubernetes VERSION --template TEMPLATE"),
	})
}
