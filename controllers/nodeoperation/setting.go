package nodeoperation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/operator/recent"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// sharedFor bounds how old a setting may be, in real time. A cache has no such bound: after a restart of the API server it may be half a minute behind.
const sharedFor = 500 * time.Millisecond

// setting is what all operations depend on alike. Nobody may change it. Each part is read when it is first asked for.
type setting struct {
	update func() (*v1.ShturvalUpdate, error)
	record func() (*record.Record, error)
	// controlPlanes has no other nodes.
	controlPlanes func() (*kubeadm.Cluster, error)
	// running is the release of the unfinished hop, and installed the one that outdated nodes are brought up to.
	running, installed func() (release, error)
}

// readAhead starts those of an update's reads that depend on no other.
func (s *setting) readAhead() {
	parallel.Ahead(s.controlPlanes)
	parallel.Ahead(s.record)
}

// readAll waits for all that a rollout's operation reads. Each part keeps its error for those who ask.
func (s *setting) readAll() *setting {
	s.readAhead()
	_, _ = s.update()
	if rec, err := s.record(); err == nil && rec.UpdatingNodes(v1.StepPending) {
		_, _ = s.running()
	}
	_, _ = s.controlPlanes()
	return s
}

type release struct {
	channel    v1.ShturvalUpdateChannelSpec
	kubernetes *bundle.Kubernetes
}

// settings lets hundreds of operations that run side by side share their reads.
type settings struct {
	mu     sync.Mutex
	latest *setting
	since  time.Time
	// routine is read in full, and ahead of need.
	routine recent.Value[*setting]
}

func (s *settings) forget() {
	s.routine.Forget()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since = time.Time{}
}

// lazy answers with a setting that is read only as far as it is needed.
func (s *settings) lazy(fresh func() *setting) *setting {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) >= sharedFor {
		s.latest, s.since = fresh(), time.Now()
	}
	return s.latest
}

// routine is true for the update of a worker, which may go by the manager's Routine reads.
// known shows the control planes that lack the label.
func (r *reconciler) routine(ctx context.Context, op *v1.ShturvalNodeOperation, known []kubeadm.Node) bool {
	node := &corev1.Node{}
	return op.Spec.Reason == v1.OperationUpdate && r.client.Get(ctx, client.ObjectKey{Name: op.Name}, node, client.UnsafeDisableDeepCopy) == nil &&
		!kubeadm.Describe(node).ControlPlane && !slices.ContainsFunc(known, func(n kubeadm.Node) bool { return n.ControlPlane && n.Name == op.Name })
}

func (r *reconciler) setting(ctx context.Context, op *v1.ShturvalNodeOperation) *setting {
	// With less slack, reading ahead would take more requests.
	if slack := r.shared.Slack(); slack >= 2*sharedFor && r.routine(ctx, op, nil) {
		s, _ := r.settings.routine.Get(ctx, slack, func(ctx context.Context) (*setting, error) { return r.newSetting(ctx).readAll(), nil })
		if known, err := s.controlPlanes(); err != nil || r.routine(ctx, op, known.Nodes) {
			return s
		}
	}
	return r.settings.lazy(func() *setting { return r.newSetting(ctx) })
}

// once outlives the reconcile that has made it, and so has a time limit of its own.
func once[T any](ctx context.Context, read func(context.Context) (T, error)) func() (T, error) {
	return sync.OnceValues(func() (T, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return read(ctx)
	})
}

func (r *reconciler) newSetting(ctx context.Context) *setting {
	s := &setting{
		update: once(ctx, func(ctx context.Context) (*v1.ShturvalUpdate, error) {
			u := &v1.ShturvalUpdate{}
			if err := r.client.Get(ctx, manager.Singleton.NamespacedName, u); err != nil {
				return nil, fmt.Errorf("read the ShturvalUpdate: %w", err)
			}
			return u, nil
		}),
		record:        once(ctx, func(ctx context.Context) (*record.Record, error) { return record.Load(ctx, r.client) }),
		controlPlanes: once(ctx, func(ctx context.Context) (*kubeadm.Cluster, error) { return controlPlanes(ctx, r.client) }),
	}
	// Whoever asks for these has looked at the record.
	s.running = once(ctx, func(ctx context.Context) (release, error) {
		rec, _ := s.record()
		hop, _ := rec.Hop()
		return r.verified(ctx, hop)
	})
	s.installed = once(ctx, func(ctx context.Context) (release, error) {
		rec, _ := s.record()
		return r.verified(ctx, rec.NodeRelease.Hop)
	})
	return s
}

func controlPlanes(ctx context.Context, c client.Reader) (*kubeadm.Cluster, error) {
	cluster, err := kubeadm.Observe(ctx, c)
	if err != nil {
		return nil, err
	}
	return cluster.ControlPlanes(), nil
}

var errNoRollout = errors.New("no rollout")

// verified returns all that will run on a host. It comes from the hop's signed release, and from nowhere else.
func (r *reconciler) verified(ctx context.Context, hop v1.Hop) (release, error) {
	src, err := source.Open(ctx, r.client)
	if err != nil {
		return release{}, err
	}
	defer src.Close()
	signed, err := r.releases.Of(ctx, src, hop)
	if err != nil {
		return release{}, err
	} else if signed.Kubernetes == nil {
		return release{}, errNoRollout
	}
	return release{src.Spec, signed.Kubernetes}, nil
}
