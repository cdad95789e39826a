// Package isolation ends the isolation of pods that no drain looks after. An operation does that itself
// before it goes, so this is for one whose finalizer was removed, and for a write that arrived late.
// It also removes the turns of workloads that are back.
package isolation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

const (
	interval = 5 * time.Minute
	retry    = 5 * time.Second
	// settle lets one sweep serve all the operations that end close together.
	settle = 10 * time.Second
)

type reconciler struct {
	clock   clock.PassiveClock
	direct  client.Client
	drainer drain.Drainer
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{clock: m.Clock, direct: m.Direct, drainer: m.Drainer}
	return ctrl.NewControllerManagedBy(m).Named("isolation").WithOptions(manager.RetryWithin(retry)).
		WatchesRawSource(manager.AtStart).
		Watches(&v1.ShturvalNodeOperation{}, manager.EnqueueSingletonAfterDeletion(settle)).
		Complete(manager.Repeating(r.sweep))
}

func (r reconciler) sweep(ctx context.Context) (again time.Duration, err error) {
	// The sweeps read the operations only after what they sweep, so that one which has just begun is seen.
	var operations v1.ShturvalNodeOperationList
	list := func(limit client.Limit) error {
		if err := r.direct.List(ctx, &operations, client.InNamespace(v1.Namespace), limit); err != nil {
			return fmt.Errorf("list the operations: %w", err)
		}
		return nil
	}
	drains := func() (running []types.UID, err error) {
		err = list(0)
		for _, op := range operations.Items {
			if op.Status.Step == v1.StepDraining {
				running = append(running, op.UID)
			}
		}
		return running, err
	}
	idle := func() (bool, error) {
		err := list(1)
		return err == nil && len(operations.Items) == 0, err
	}
	return interval, errors.Join(r.drainer.Sweep(ctx, r.clock.Now(), drains), r.drainer.SweepTurns(ctx, r.clock.Now(), idle))
}
