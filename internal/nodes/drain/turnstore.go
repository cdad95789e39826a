package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

const (
	turnLabel = "update.shturval.dev/turn"
	turnKey   = "turn"

	// forgotten is how long a turn outlives all work on nodes. A replica that is still out then counts as broken before.
	forgotten = time.Hour
)

// storedTurn is a workload's ConfigMap. Its revision refuses a drain that has decided on an older state.
type storedTurn struct {
	Turn
	Workload owner `json:"workload"`
	revision string
}

func turnName(o owner) string { return v1.Name + "-turn." + string(o.UID) }

func decodeTurn(object *corev1.ConfigMap) (storedTurn, error) {
	stored := storedTurn{revision: object.ResourceVersion}
	if err := json.Unmarshal([]byte(object.Data[turnKey]), &stored); err != nil {
		return stored, fmt.Errorf("ConfigMap %s/%s is damaged; delete it: %w", object.Namespace, object.Name, err)
	}
	return stored, nil
}

func (d Drainer) readTurn(ctx context.Context, o owner) (storedTurn, error) {
	object, err := d.client.CoreV1().ConfigMaps(v1.Namespace).Get(ctx, turnName(o), metav1.GetOptions{})
	if err == nil {
		return decodeTurn(object)
	} else if client.IgnoreNotFound(err) != nil {
		return storedTurn{}, fmt.Errorf("read the turn of %s: %w", o, err)
	}
	return storedTurn{Workload: o}, nil
}

func (d Drainer) writeTurn(ctx context.Context, stored *storedTurn, t Turn) error {
	text, err := json.Marshal(storedTurn{Turn: t, Workload: stored.Workload})
	if err != nil {
		return err
	}
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: turnName(stored.Workload), ResourceVersion: stored.revision, Labels: map[string]string{turnLabel: "true"}},
		Data:       map[string]string{turnKey: string(text)},
	}
	if configMaps := d.client.CoreV1().ConfigMaps(v1.Namespace); stored.revision == "" {
		object, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object, err = configMaps.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("store the turn of %s: %w", stored.Workload, err)
	}
	stored.Turn, stored.revision = t, object.ResourceVersion
	return nil
}

// rememberSpread notes that a workload has ready replicas on several nodes, before a move that may end that.
func (d Drainer) rememberSpread(ctx context.Context, o owner, now time.Time) error {
	stored, err := d.readTurn(ctx, o)
	if err != nil || stored.Spread {
		return err
	}
	t := stored.Turn
	if t.Spread = true; t.Since.IsZero() {
		t.Since = now
	}
	return d.writeTurn(ctx, &stored, t)
}

// listTurns leaves out the damaged ones. The drain that meets one names it.
func (d Drainer) listTurns(ctx context.Context) (turns []storedTurn, err error) {
	list, err := d.client.CoreV1().ConfigMaps(v1.Namespace).List(ctx, metav1.ListOptions{LabelSelector: turnLabel})
	if err != nil {
		return nil, fmt.Errorf("list the turns: %w", err)
	}
	for i := range list.Items {
		if stored, err := decodeTurn(&list.Items[i]); err == nil {
			turns = append(turns, stored)
		}
	}
	return turns, nil
}

// ForgetTurns gives up on the replicas that the drain of a node has evicted. They then count as broken before.
func (d Drainer) ForgetTurns(ctx context.Context, node string) error {
	turns, err := d.listTurns(ctx)
	if err != nil {
		return err
	}
	for _, stored := range turns {
		if stored.Node != node {
			continue
		}
		if err := d.writeTurn(ctx, &stored, Turn{Since: stored.Since, Spread: stored.Spread}); err != nil {
			return err
		}
	}
	return nil
}

// SweepTurns removes the turns that no drain needs. idle tells whether all work on nodes is over.
func (d Drainer) SweepTurns(ctx context.Context, now time.Time, idle func() (bool, error)) error {
	turns, err := d.listTurns(ctx)
	if err != nil || len(turns) == 0 {
		return err
	}
	isIdle, err := idle()
	errs := []error{err}
	for _, stored := range turns {
		errs = append(errs, d.sweepTurn(ctx, stored, now, isIdle))
	}
	return errors.Join(errs...)
}

func (d Drainer) sweepTurn(ctx context.Context, stored storedTurn, now time.Time, idle bool) error {
	defer d.locks.hold(stored.Workload.UID)()
	if !idle || now.Sub(stored.Since) < forgotten {
		s, err := d.shapeOf(ctx, stored.Workload)
		g := Group{Wanted: s.replicas, Generation: s.generation, Turn: stored.Turn, MinReady: s.minReady, Settle: workload.MaxSettle}
		if err == nil && g.Wanted != 0 {
			g.Pods, err = d.newReader(ctx).roll(stored.Workload.UID).podsOf(ctx, stored.Workload, s)
		}
		if err != nil || !g.over(now) {
			return err
		}
		// Members that are on one node, or may be about to be, no longer show that they were apart.
		if nodes := len(nodesOf(g.standing(now))); stored.Spread && g.Wanted != 0 && g.Wanted != 1 && (nodes < 2 || count(g.Pods, isIsolated) > 0) {
			if stored.Ready == 0 {
				return nil
			}
			return d.writeTurn(ctx, &stored, Turn{Since: now, Spread: true})
		}
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stored.revision}}
	if err := d.client.CoreV1().ConfigMaps(v1.Namespace).Delete(ctx, turnName(stored.Workload), options); !gone(err) {
		return fmt.Errorf("delete the turn of %s: %w", stored.Workload, err)
	}
	return nil
}

// locks keeps drains from deciding on one workload at the same time.
type locks struct {
	freed *sync.Cond
	held  map[types.UID]bool
}

func newLocks() locks { return locks{sync.NewCond(&sync.Mutex{}), map[types.UID]bool{}} }

// hold takes all the workloads at once, so two callers cannot each have what the other needs.
func (l locks) hold(workloads ...types.UID) (release func()) {
	l.freed.L.Lock()
	defer l.freed.L.Unlock()
	for slices.ContainsFunc(workloads, func(uid types.UID) bool { return l.held[uid] }) {
		l.freed.Wait()
	}
	for _, uid := range workloads {
		l.held[uid] = true
	}
	return func() {
		l.freed.L.Lock()
		defer l.freed.L.Unlock()
		for _, uid := range workloads {
			delete(l.held, uid)
		}
		l.freed.Broadcast()
	}
}
