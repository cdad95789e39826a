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
	"github.com/shturval-updater/shturval-updater/internal/admin"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	// idleAfter is how long watches outlast the last page that showed them.
	idleAfter = 2 * time.Minute
	// The probe notices a cluster that has gone silent, which a watch does not.
	probeEvery   = 5 * time.Second
	probeTimeout = 5 * time.Second
)

// site is one cluster. Each has its own watches, so none slows another.
type site struct {
	name string
	admin.Cluster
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
	var watcher client.WithWatch
	if at.err == nil {
		at.Cluster, at.err = admin.Connect(c.Config)
	}
	if at.err == nil {
		watcher, at.err = at.Watcher()
	}
	if at.err != nil {
		return at
	}
	ours := []client.ListOption{client.InNamespace(v1.Namespace)}
	named := func(name string) []client.ListOption {
		return []client.ListOption{client.InNamespace(v1.Namespace), client.MatchingFields{"metadata.name": name}}
	}
	at.summary = lease{life: ctx, client: watcher, tasks: []task{
		at.probe,
		follow(&at.update, &v1.ShturvalUpdateList{}, named(v1.Name), whole),
		follow(&at.channel, &v1.ShturvalUpdateChannelList{}, named(v1.Name), whole),
		follow(&at.versions, &corev1.ConfigMapList{}, named(source.StoredName), versionsOf),
	}}
	at.details = lease{life: ctx, client: watcher, tasks: []task{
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

// probe keeps the API server's version.
func (at *site) probe(ctx context.Context, _ client.WithWatch) {
	config := rest.CopyConfig(at.Config)
	config.Timeout = probeTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	for err == nil && ctx.Err() == nil {
		info, err := server.ServerVersion()
		at.server.change(func() {
			if at.server.err = err; err == nil {
				at.server.items = map[string]string{"": info.GitVersion}
			}
		})
		// While the watch is down, the server may be coming back on another version.
		for waited := time.Duration(0); waited == 0 || waited < probeEvery && err == nil && !away(at.update.snapshot().err); waited += retryAway {
			sleep(ctx, retryAway)
		}
	}
	at.server.change(func() { at.server.items, at.server.err = nil, err })
}

type task func(context.Context, client.WithWatch)

// lease runs its tasks for as long as a page keeps asking.
type lease struct {
	life   context.Context
	client client.WithWatch
	tasks  []task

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
		var group sync.WaitGroup
		for _, task := range l.tasks {
			group.Go(func() { task(ctx, l.client) })
		}
		group.Wait()
	}()
}
