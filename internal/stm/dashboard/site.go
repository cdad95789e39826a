package dashboard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	// idleAfter is how long watches outlast the last page that showed them.
	idleAfter = 2 * time.Minute
	// The probe notices a cluster that has gone silent, which a watch does not.
	probeEvery   = 5 * time.Second
	probeTimeout = 5 * time.Second

	retrySoon, retryRefused, retryLate = 500 * time.Millisecond, 3 * time.Second, 30 * time.Second
	// restartLimit is how long an update may usually take an API server away.
	restartLimit = 5 * time.Minute
)

// site is one cluster. Each has its own watches, so none slows another.
type site struct {
	name string
	admin.Cluster
	watcher client.WithWatch
	// err says why the context cannot be used at all.
	err error

	// The list of clusters needs the summary, and only a cluster's own page the details.
	summary, details lease

	server    mirror[string]
	update    mirror[*v1.ShturvalUpdate]
	channel   mirror[*v1.ShturvalUpdateChannel]
	versions  mirror[*versionmap.Map]
	nodes     mirror[kubeadm.Node]
	work      mirror[v1.ShturvalNodeOperation]
	pools     mirror[v1.ShturvalNodePool]
	schedules mirror[v1.ShturvalUpdateSchedule]
	events    mirror[event]

	graph atomic.Pointer[graph]
}

func newSite(ctx context.Context, c Context) *site {
	at := &site{name: c.Name, err: c.Err}
	if at.err == nil {
		at.Cluster, at.err = admin.Connect(c.Config)
	}
	if at.err == nil {
		at.watcher, at.err = at.Watcher()
	}
	if at.err != nil {
		return at
	}
	ours := []client.ListOption{client.InNamespace(v1.Namespace)}
	named := func(name string) []client.ListOption {
		return []client.ListOption{client.InNamespace(v1.Namespace), client.MatchingFields{"metadata.name": name}}
	}
	at.summary = lease{life: ctx, site: at, tasks: []task{
		probe,
		follow(&at.update, &v1.ShturvalUpdateList{}, named(v1.Name), whole),
		follow(&at.channel, &v1.ShturvalUpdateChannelList{}, named(v1.Name), whole),
		follow(&at.versions, &corev1.ConfigMapList{}, named(source.StoredName), versionsOf),
	}}
	at.details = lease{life: ctx, site: at, tasks: []task{
		follow(&at.nodes, &corev1.NodeList{}, nil, kubeadm.Describe),
		follow(&at.work, &v1.ShturvalNodeOperationList{}, ours, value),
		follow(&at.pools, &v1.ShturvalNodePoolList{}, ours, value),
		follow(&at.schedules, &v1.ShturvalUpdateScheduleList{}, ours, value),
		follow(&at.events, &corev1.EventList{}, ours, eventOf),
	}}
	return at
}

func value[T any, O interface {
	*T
	client.Object
}](object O) T {
	return *whole(object)
}

// versionsOf returns nil for a copy that cannot be read, which the next poll replaces.
func versionsOf(cm *corev1.ConfigMap) *versionmap.Map {
	stored, err := source.ParseStored(cm)
	if err != nil {
		return nil
	}
	return stored.Map
}

// retryAfter stays short while an update restarts the API server. Otherwise it grows, as each try may run a login binary.
func (at *site) retryAfter(err error, failingFor time.Duration) time.Duration {
	switch {
	case !away(err):
		return min(max(failingFor/2, retryRefused), retryLate)
	case restarting(at.update.snapshot().one(), failingFor):
		return retrySoon
	}
	return min(max(failingFor/2, retrySoon), retryLate)
}

func restarting(u *v1.ShturvalUpdate, failingFor time.Duration) bool {
	return u != nil && u.Status.Phase == v1.PhaseUpdating && failingFor < restartLimit
}

// probe keeps the API server's version.
func probe(ctx context.Context, at *site) {
	config := rest.CopyConfig(at.Config)
	config.Timeout = probeTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	for err == nil && ctx.Err() == nil {
		info, err := server.ServerVersion()
		if err != nil {
			_ = parallel.Sleep(ctx, at.retryAfter(err, at.server.fail(err)))
			continue
		}
		at.server.change(func() { at.server.items, at.server.err = map[string]string{"": info.GitVersion}, nil })
		// An update brings the server back on another version.
		if restarting(at.update.snapshot().one(), 0) {
			_ = parallel.Sleep(ctx, retrySoon)
		} else {
			_ = parallel.Sleep(ctx, probeEvery)
		}
	}
	at.server.change(func() { at.server.items, at.server.err = nil, err })
}

type task func(context.Context, *site)

// lease runs its tasks for as long as a page keeps asking.
type lease struct {
	life  context.Context
	site  *site
	tasks []task

	mu    sync.Mutex
	timer *time.Timer
	// running lets the tasks of the last run end before those of the next begin.
	running sync.Mutex
}

func (l *lease) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tasks == nil || l.timer != nil && l.timer.Stop() && !l.timer.Reset(idleAfter) {
		return
	}
	ctx, stop := context.WithCancel(l.life)
	l.timer = time.AfterFunc(idleAfter, stop)
	go func() {
		l.running.Lock()
		defer l.running.Unlock()
		parallel.Do(len(l.tasks), l.tasks, func(run task) { run(ctx, l.site) })
	}()
}
