package nodeoperation

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// observer reads, and writes nothing.
type observer struct {
	live, cache client.Reader
	direct      client.Client
	self        manager.Self
	clock       clock.PassiveClock
	// release returns all that will run on a host. It comes from the hop's signed release, and from nowhere else.
	release func(context.Context, client.Client, *v1.ShturvalUpdateChannel, v1.Hop) (*bundle.Release, error)
}

// take copies what a drain or an earlier decision has put into the operation's status.
func (s *snapshot) take(op *v1.ShturvalNodeOperation) {
	status := op.Status
	s.reason, s.step, s.stepStart, s.task = op.Spec.Reason, status.Step, status.StepStartTime.Time, status.Task
	s.note, s.machine, s.cordoned, s.request = status.Workloads, status.Machine, status.Cordoned, operation.Requested(op)
	s.healthySince = ptr.Deref(status.HealthySince, metav1.MicroTime{}).Time
}

func (o observer) observe(ctx context.Context, op *v1.ShturvalNodeOperation, from client.Reader) (snapshot, error) {
	s := snapshot{now: o.clock.Now(), node: kubeadm.Node{Name: op.Name}, outdated: op.Status.Late}
	s.take(op)
	var (
		reads  errgroup.Group
		u      v1.ShturvalUpdate
		node   corev1.Node
		around setting
	)
	// Each eviction takes a live read of the update, the record and the node.
	own := from
	if s.step == v1.StepDraining {
		own = o.direct
	}
	reads.Go(func() error { return read(ctx, own, "the ShturvalUpdate", manager.Singleton.NamespacedName, &u) })
	// A node that was replaced is waited for though it has left.
	if s.machine == nil {
		reads.Go(func() error {
			return client.IgnoreNotFound(read(ctx, own, "node "+op.Name, client.ObjectKey{Name: op.Name}, &node))
		})
	}
	updates := !s.onlyDrains() && s.step != v1.StepAwaitingWorkloads
	if updates {
		around = readSetting(ctx, own, from)
		if s.step != v1.StepPending && s.step != v1.StepDraining {
			reads.Go(func() (err error) { s.pod, err = podState(ctx, from, op); return err })
		}
	}
	if err := reads.Wait(); err != nil {
		return s, err
	}
	s.timeout, s.soak, s.drainSettings, s.repair = u.Spec.Nodes.Timeout.Duration, u.Spec.Nodes.Soak.Duration, u.Spec.Drain, u.Spec.AutoRepair
	if s.gone = s.machine == nil && node.UID != op.Spec.NodeUID; !s.gone && s.machine == nil {
		s.node = kubeadm.Describe(&node)
	}
	if !updates {
		return s, nil
	}
	return s, o.observeUpdate(ctx, op, &u, &node, around, &s)
}

func read(ctx context.Context, from client.Reader, what string, key client.ObjectKey, into client.Object) error {
	if err := from.Get(ctx, key, into); err != nil {
		return fmt.Errorf("read %s: %w", what, err)
	}
	return nil
}

// setting is what only an update's operation depends on. Its parts are read side by side, and an error counts only where its part does.
type setting struct {
	record        func() (*record.Record, error)
	channel       func() (*v1.ShturvalUpdateChannel, error)
	controlPlanes func() (*kubeadm.Cluster, error)
}

func readSetting(ctx context.Context, own, from client.Reader) setting {
	return setting{
		parallel.Ahead(func() (*record.Record, error) { return record.Load(ctx, own) }),
		parallel.Ahead(func() (*v1.ShturvalUpdateChannel, error) { return source.Channel(ctx, from) }),
		parallel.Ahead(func() (*kubeadm.Cluster, error) { return kubeadm.ObserveControlPlanes(ctx, from) }),
	}
}

// target returns the release that a node is to be brought to now, if there is one.
func (s *snapshot) target(rec *record.Record, paused bool) (hop v1.Hop, wanted bool) {
	hop, unfinished := rec.Hop()
	if s.outdated = s.outdated || !unfinished && s.step == v1.StepPending; !s.outdated {
		s.leftOut = rec.LeftOut
		return hop, rec.UpdatingNodes(s.step) && (!paused || s.step.ChangesHost())
	} else if rec.NodeRelease == nil {
		return hop, false
	}
	return rec.NodeRelease.Hop, !paused || s.step.ChangesHost()
}

func (o observer) observeUpdate(ctx context.Context, op *v1.ShturvalNodeOperation, u *v1.ShturvalUpdate, node *corev1.Node, around setting, s *snapshot) error {
	rec, err := around.record()
	if err != nil {
		return err
	}
	hop, wanted := s.target(rec, u.Spec.Paused)
	if s.idle = !wanted; s.idle || s.gone {
		return nil
	}
	ch, err := around.channel()
	if err != nil {
		return err
	}
	release, err := o.release(ctx, o.direct, ch, hop)
	if s.idle = err == nil && release.Kubernetes == nil; err != nil || s.idle {
		return err
	}
	// No other worker bears on the node's steps.
	cluster, err := around.controlPlanes()
	if err == nil {
		s.template, err = o.self.NodePods(cluster.With(node).Without(s.leftOut), u, ch.Spec, release.Kubernetes)
	}
	if err != nil {
		return err
	}
	s.template.SkipTrial = s.outdated && (u.Spec.Waives(v1.CheckBinaryTrial, hop.Version) || operation.Waives(op, v1.CheckBinaryTrial))
	s.rollout, s.noSnapshot = s.template.Rollout, u.Spec.Waives(v1.CheckEtcdSnapshot, rec.Target())
	if n, takesPart := s.rollout.Node(op.Name); takesPart {
		s.node = n
	} else {
		s.node, s.gone = kubeadm.Node{Name: op.Name}, true
	}
	s.retried = s.node.Annotations[hosttask.RetriedAnnotation] == attempt(op, actionOf(op))
	s.retry, s.asksRetry, s.checks = u.Spec.Retry, u.Spec.AsksRetry(op.Status.Task.LastHandledRetry), operation.Checks(op)
	s.idle = s.outdated && s.step == v1.StepPending && s.rollout.Work(s.node) == kubeadm.ControlPlaneWork
	return nil
}

func podState(ctx context.Context, from client.Reader, op *v1.ShturvalNodeOperation) (nodepod.State, error) {
	pod := &corev1.Pod{}
	if err := read(ctx, from, "the node pod", podKey(op, actionOf(op)), pod); err != nil {
		return nodepod.State{}, client.IgnoreNotFound(err)
	}
	return nodepod.StateOf(pod), nil
}

// actionOf names the pod of the operation's step.
func actionOf(op *v1.ShturvalNodeOperation) hosttask.Action { return actionIn(op.Status.Step) }

func actionIn(step v1.Step) hosttask.Action {
	switch step {
	case v1.StepPreparing:
		return hosttask.Prepare
	case v1.StepSavingSnapshot:
		return hosttask.Snapshot
	case v1.StepUpgradingControlPlane, v1.StepVerifyingControlPlane:
		return hosttask.ControlPlane
	default:
		return hosttask.Kubelet
	}
}

func podKey(op *v1.ShturvalNodeOperation, action hosttask.Action) client.ObjectKey {
	return client.ObjectKey{Namespace: v1.Namespace, Name: nodepod.Name(action, op.Spec.NodeName, attempt(op, action))}
}
