package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// Link is the updater's standing connection. It watches nothing until Cluster API is found, and follows a change of the Secret.
type Link struct {
	life    context.Context
	local   *rest.Config
	secrets client.Reader

	opening sync.Mutex
	at      address
	api     *API
	stop    context.CancelFunc

	mu        sync.Mutex
	listeners []func()
}

// NewLink returns a Link whose watches end with life.
func NewLink(life context.Context, local *rest.Config, secrets client.Reader) *Link {
	return &Link{life: life, local: local, secrets: secrets, stop: func() {}}
}

// OnChange has notify called when a Machine, a MachineSet or a MachineDeployment changes. It must not block.
func (l *Link) OnChange(notify func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, notify)
}

func (l *Link) notify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, notify := range l.listeners {
		notify()
	}
}

// Open returns the connection that the settings ask for.
func (l *Link) Open(ctx context.Context, settings v1.ClusterAPISettings, nodes []kubeadm.Node) (*API, error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	// The last node that names the Cluster may be the one that is being replaced.
	at, err := locate(ctx, l.local, l.secrets, settings, cmp.Or(clusterOf(nodes), l.at.cluster))
	if err != nil {
		return nil, err
	} else if l.api != nil && at.cluster == l.at.cluster && at.secret == l.at.secret {
		return l.api, nil
	}
	l.stop()
	l.api = nil
	api, err := at.connect()
	if err == nil {
		_, err = api.readCluster(ctx)
	}
	if err == nil {
		api.cached, err = l.watch(ctx, at, api.client)
	}
	if err != nil {
		return nil, err
	}
	l.at, l.api = at, api
	return api, nil
}

func (l *Link) watch(ctx context.Context, at address, c client.Client) (client.Reader, error) {
	watched, err := cache.New(at.config, cache.Options{
		Scheme: c.Scheme(), Mapper: c.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
		DefaultNamespaces:    map[string]cache.Config{at.cluster.Namespace: {}},
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{clusterv1.ClusterNameLabel: at.cluster.Name}),
	})
	if err != nil {
		return nil, fmt.Errorf("watch Cluster API: %w", err)
	}
	changed := func(any) { l.notify() }
	for _, kind := range []client.Object{&clusterv1.Machine{}, &clusterv1.MachineSet{}, &clusterv1.MachineDeployment{}} {
		informer, err := watched.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, _ any) { l.notify() }})
		}
		if err != nil {
			return nil, fmt.Errorf("watch Cluster API: %w", err)
		}
	}
	var watching context.Context
	watching, l.stop = context.WithCancel(l.life)
	go func() { _ = watched.Start(watching) }() // It fails only when started twice.
	syncing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if !watched.WaitForCacheSync(syncing) {
		l.stop()
		return nil, fmt.Errorf("the machines of Cluster %s cannot be listed and watched; check the RBAC permissions in the management cluster", at.cluster)
	}
	return watched, nil
}

// Cached returns an API whose reads cost little, and may lag. Nothing is deleted or scaled on what it shows.
func (a *API) Cached() *API {
	cached := *a
	cached.lists = a.cached
	return &cached
}
