// Package repair replaces the machines of unhealthy nodes, and says why where it does not.
package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

const (
	poll = 2 * time.Second
	// heldPoll and idlePoll are for what is not watched: the hourly limit, the templates, the kubeconfig.
	heldPoll = 10 * time.Second
	idlePoll = time.Minute
)

type reconciler struct {
	client   client.Client
	clock    clock.PassiveClock
	drainer  drain.Drainer
	machines *clusterapi.Link

	// said holds the reason of the latest event on each node that is held.
	said map[string]string
}

// snapshot is the cluster as one reconcile sees it.
type snapshot struct {
	*budget.View
	update *v1.ShturvalUpdate
	budget *budget.Budget
	ledger *repair.Ledger
	// api is nil without Cluster API.
	api *clusterapi.API
	repair.Snapshot
	// failed has the errors that hold up only one repair.
	failed error
}

// failure leaves out what a person must fix, and the absence of Cluster API.
func (l *snapshot) failure() error {
	if clusterapi.Unused(l.Unseen) || report.IsProblem(l.Unseen) {
		return l.failed
	}
	return errors.Join(l.Unseen, l.Unread, l.failed)
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{client: m.Live, clock: m.Clock, drainer: m.Drainer, machines: m.Machines}
	return ctrl.NewControllerManagedBy(m).Named("repair").WithOptions(manager.RetryWithin(heldPoll)).
		Watches(&v1.ShturvalUpdate{}, manager.EnqueueSingleton, builder.WithPredicates(manager.SpecChanged)).
		Watches(&v1.ShturvalNodePool{}, manager.EnqueueSingleton, builder.WithPredicates(manager.PoolChanged)).
		Watches(&v1.ShturvalNodeOperation{}, m.EnqueueSingletonDebounced(), builder.WithPredicates(manager.StepChanged)).
		Watches(&corev1.Node{}, m.EnqueueSingletonDebounced(), builder.WithPredicates(manager.NodeHealthChanged)).
		WatchesRawSource(m.MachinesChanged()).
		Complete(manager.Repeating(r.reconcile))
}

func (r *reconciler) reconcile(ctx context.Context) (time.Duration, error) {
	l, err := r.observe(ctx)
	if err != nil || l == nil {
		return idlePoll, err
	}
	before, step := l.ledger.Entries, r.resolve(ctx, l)
	// The ledger may say that a node is force-deleted only once it is.
	freed := r.forceDelete(ctx, l, step)
	if err := l.ledger.Save(ctx, r.client, repair.Content{Entries: step.Entries, Outages: step.Outages}, l.Now); err != nil {
		return 0, err
	}
	if err := errors.Join(l.failure(), r.act(ctx, l, step), r.report(ctx, l, step), r.announce(ctx, l, before, step)); err != nil {
		return 0, err
	}
	again := idlePoll
	switch {
	case len(step.Entries) > len(before), freed:
		return time.Millisecond, nil
	// An operation that changes just as it is ended stays, and may bring no event.
	case len(step.End) > 0, slices.ContainsFunc(step.Entries, func(e repair.Entry) bool { return e.State == v1.RepairRunning }):
		again = poll
	case len(step.Held) > 0:
		again = heldPoll
	}
	if !step.Recheck.IsZero() {
		again = min(again, step.Recheck.Sub(l.Now))
	}
	return again, nil
}

// observe returns nil while there is no ShturvalUpdate, as that may have turned repair off.
func (r *reconciler) observe(ctx context.Context) (l *snapshot, err error) {
	l = &snapshot{update: &v1.ShturvalUpdate{}}
	if err := r.client.Get(ctx, manager.Singleton.NamespacedName, l.update); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("read the ShturvalUpdate: %w", err))
	}
	if l.ledger, err = repair.Load(ctx, r.client); err != nil {
		return nil, err
	}
	if l.View, err = budget.Read(ctx, r.client); err != nil {
		return nil, err
	}
	l.budget = l.Budget(nil)
	l.Snapshot = repair.Snapshot{Settings: l.update.Spec.AutoRepair, Pools: l.View.Pools, Operations: l.View.Operations, Entries: l.ledger.Entries, Outages: l.ledger.Outages}
	l.api, l.Unseen = r.machines.Open(ctx, l.update.Spec.ClusterAPI, l.Nodes)
	return l, nil
}

// forceDelete reports whether it has freed what a node held. A failure holds up only its own repair.
func (r *reconciler) forceDelete(ctx context.Context, l *snapshot, step repair.Step) (freed bool) {
	for _, i := range step.ForceDelete {
		e := &step.Entries[i]
		if err := r.drainer.ForceDelete(ctx, e.Node, e.NodeUID); err != nil {
			e.Message, l.failed = report.Brief(fmt.Sprintf("The machine is gone, and what its node held cannot be freed yet: %v", err)), errors.Join(l.failed, err)
		} else {
			e.ForceDeleted, freed = true, true
		}
	}
	return freed
}

// resolve has repair.Next decide on the cached machines, and again on the live ones before anything that counts.
func (r *reconciler) resolve(ctx context.Context, l *snapshot) repair.Step {
	if l.api == nil {
		return repair.Next(r.observeMachines(ctx, l, nil))
	}
	step := repair.Next(r.observeMachines(ctx, l, l.api.Cached()))
	sameStates := slices.EqualFunc(step.Entries, l.Entries, func(a, b repair.Entry) bool { return a.State == b.State })
	if sameStates && len(step.ForceDelete) == 0 && !slices.ContainsFunc(step.Remove, func(r repair.Removal) bool { return !r.Machine.Deleting() }) {
		return step
	}
	return repair.Next(r.observeMachines(ctx, l, l.api))
}

// observeMachines keeps each error in the snapshot, where it holds repairs back and is told.
func (r *reconciler) observeMachines(ctx context.Context, l *snapshot, api *clusterapi.API) repair.Snapshot {
	if api != nil {
		l.Inventory, l.Unseen = api.Observe(ctx, l.Nodes)
	}
	if l.Unseen != nil {
		l.Inventory = clusterapi.NewInventory(clusterapi.Objects{}, l.Nodes)
	}
	l.Now, l.Candidates = r.clock.Now(), repair.Examine(l.Inventory, l.View.Pools, l.Settings)
	l.Unread, l.Blockers = nil, map[*clusterapi.Owner]string{}
	owners := l.AtStake()
	if len(owners) > 0 {
		l.Unread = errors.Join(l.Inventory.ReadVolumes(ctx, r.client), api.ReadHealthChecks(ctx, l.Inventory))
	}
	for _, o := range slices.DeleteFunc(owners, func(o *clusterapi.Owner) bool { return o == nil }) {
		why, err := api.Blocker(ctx, l.Inventory, o)
		if l.Blockers[o] = why; err != nil {
			l.Blockers[o], l.failed = err.Error(), errors.Join(l.failed, err)
		}
	}
	return l.Snapshot
}

func (r *reconciler) act(ctx context.Context, l *snapshot, step repair.Step) (err error) {
	for m, on := range step.Hooks {
		err = errors.Join(err, l.api.SetHook(ctx, m, clusterapi.RepairHook, on))
	}
	for _, op := range step.Spare {
		err = errors.Join(err, operation.Spare(ctx, r.client, op))
	}
	for _, op := range step.End {
		// One that is spared ends once it has answered, or its node would stay cordoned.
		if !slices.Contains(step.Spare, op) {
			err = errors.Join(err, operation.Finish(ctx, r.client, op, ""))
		}
	}
	for _, candidate := range step.Drain {
		err = errors.Join(err, operation.Start(ctx, r.client, operation.New(*candidate.Node, v1.OperationRepair)))
	}
	for _, removal := range step.Remove {
		err = errors.Join(err, r.remove(ctx, l, removal))
	}
	for _, e := range step.Entries {
		if op := l.Operation(e.Node); e.Open() && op != nil && op.Spec.NodeUID == e.NodeUID && op.Status.Step.RemovesMachine() && !slices.Contains(step.End, op) {
			err = errors.Join(err, r.mirror(ctx, op, e))
		}
	}
	return err
}

func (r *reconciler) remove(ctx context.Context, l *snapshot, removal repair.Removal) error {
	if done, err := operation.GiveUp(ctx, r.client, l.View, l.budget, removal.Machine); !done {
		return err
	}
	return l.api.Remove(ctx, removal.Machine, removal.How)
}

// mirror shows a repair on its operation, once the node is given up.
func (r *reconciler) mirror(ctx context.Context, op *v1.ShturvalNodeOperation, e repair.Entry) error {
	step := v1.StepDeletingMachine
	if e.ForceDeleted {
		step = v1.StepAwaitingReplacement
	}
	outcome := report.Working(string(step), e.Message)
	if e.State == v1.RepairFailed {
		outcome = report.Stalled(v1.ReasonRepairFailed, e.Message+". To free its place in the node budget, delete this operation")
	}
	return operation.Enter(ctx, r.client, op, step, outcome)
}
