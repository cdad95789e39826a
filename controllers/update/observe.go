package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// snapshot is all that a reconcile decides on.
type snapshot struct {
	desiredState
	// unread says why the cluster could not be read. There may then be nothing but the update.
	unread error
	self   manager.Self
	// channelObject is nil if the cluster has none.
	channelObject *v1.ShturvalUpdateChannel
	view          *budget.View
	config        kubeadm.Config
	// notKubeadm says why there is no config.
	notKubeadm error
	// preparePods are always from the cache, as a pod's name says what it is for, and each that the cache learns of brings a reconcile.
	preparePods []corev1.Pod
	// versions is the channel's map, if that is newer than the one with which the running hop was checked.
	versions *versionmap.Map
	// adopted is the installed release as the channel has kept it, while the record needs that.
	adopted *record.NodeRelease
	hop     hop

	results
	checks    background.State[checkResult]
	checksAge time.Duration
	// helmRunning names the Helm releases that are being worked on, and proving tells of the pulls that an update waits for.
	helmRunning []string
	proving     string
	// justReported is true while a rollout's counts and message are too fresh to be written again.
	justReported bool
}

// results are what earlier actions have found. A restart forgets them, and the actions are then repeated.
type results struct {
	// retried is the latest spec.retry that the Helm releases have been given.
	retried string
	// specs identifies the update and the channel under which a failed Helm release waits for its next try.
	specs string
	// podRefusal is why the cluster has refused the latest pod that prepares a node.
	podRefusal error
	// refused has the outdated nodes that have not passed the checks under the generation refusedIn of the spec.
	refused   refusals
	refusedIn int64
}

// observer reads, and writes nothing.
type observer struct {
	live     client.Client
	cache    client.Reader
	nodes    *kubeadm.NodeLister
	self     manager.Self
	clock    clock.PassiveClock
	helm     helm.Client
	releases *source.Releases
	work     *work

	// former and versions spare a download: the installed release, and the latest map.
	former   *bundle.Release
	versions *versionmap.Map
}

// observe always reads the update and the record live. It fails only without the update, as any other error can be reported there.
func (o *observer) observe(ctx context.Context, lists client.Reader) (snapshot, error) {
	// The checks are read first, so that their result is held against specs that are newer.
	s := snapshot{
		self: o.self, results: o.work.results, checks: o.work.checks.State(checksKey), helmRunning: o.work.helm.Running(),
		justReported: o.clock.Since(o.work.reported).Abs() < o.nodes.Debounce(),
	}
	s.checksAge = o.clock.Since(s.checks.Result.ended).Abs()
	if progress, running := o.work.pulls.Progress(); running {
		s.proving = progress
	}
	var reads errgroup.Group
	reads.Go(func() (err error) { s.record, err = record.Load(ctx, o.live); return err })
	reads.Go(func() (err error) { s.view, err = budget.Read(ctx, lists); return err })
	reads.Go(func() error { return o.readSettings(ctx, lists, &s) })
	// A deleted update asks for nothing, like one without a version.
	u := &v1.ShturvalUpdate{}
	err := client.IgnoreNotFound(o.live.Get(ctx, manager.Singleton.NamespacedName, u))
	if s.unread = reads.Wait(); err != nil {
		return s, fmt.Errorf("read the ShturvalUpdate: %w", err)
	}
	if s.update, s.now = u, o.clock.Now(); s.unread == nil {
		s.unread = o.readReleases(ctx, &s)
	}
	return s, nil
}

func (o *observer) readSettings(ctx context.Context, lists client.Reader, s *snapshot) (err error) {
	var (
		schedules v1.ShturvalUpdateScheduleList
		pods      corev1.PodList
		ch        v1.ShturvalUpdateChannel
	)
	if err := errors.Join(
		lists.List(ctx, &schedules, client.InNamespace(v1.Namespace)),
		o.cache.List(ctx, &pods, client.MatchingLabels{nodepod.ActionLabel: string(hosttask.Prepare)}, client.UnsafeDisableDeepCopy),
		client.IgnoreNotFound(o.cache.Get(ctx, manager.Singleton.NamespacedName, &ch)),
	); err != nil {
		return fmt.Errorf("list the schedules: %w", err)
	}
	if s.schedules, s.channel = schedule.Read(schedules.Items), ch.Status; ch.UID != "" {
		s.channelObject = &ch
	}
	s.preparePods = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !prepares(&pod) })
	if s.config, err = kubeadm.ReadConfig(ctx, lists); report.IsProblem(err) {
		s.notKubeadm, err = err, nil
	}
	return err
}

// readReleases asks the mirror only for a hop that is to go on, so that one which does not answer holds up no pause.
func (o *observer) readReleases(ctx context.Context, s *snapshot) (err error) {
	pinned, unfinished := s.record.Hop()
	if !unfinished {
		return o.readAdopted(ctx, s)
	}
	noted := s.desiredState
	noted.record = s.record.Clone()
	if noted.note(); noted.classify().action != runHop || s.record.Stage() == nil {
		return nil
	}
	if s.versions, err = o.readMap(ctx, s); err == nil && s.withdrawnSinceChecked(s.versions) == "" {
		s.hop, err = o.readHop(ctx, s, pinned)
	}
	s.hop.unread = cmp.Or(err, s.hop.unread)
	return nil
}
