// Package helm installs, upgrades and removes the Helm releases of a platform, in a way that leaves them
// to the helm binary as well. Every call can be replayed after a crash. Forecast tells beforehand what they will do.
package helm

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// fieldManager is the helm binary's, or its releases and ours would conflict over every field.
const fieldManager = "helm"

// Labels on the revisions that we write. Helm copies labels to later revisions, whoever makes
// them, so a revision is ours only if revisionLabel holds its own number.
const (
	revisionLabel = "update.shturval.dev/revision"
	contentLabel  = "update.shturval.dev/content"
	platformLabel = "update.shturval.dev/platform"
)

func init() { kube.ManagedFieldsManager = fieldManager }

// Client works on the Helm releases of one cluster.
type Client struct {
	Config *rest.Config
	// Kube must not be cached. Forecast, Inspect, List and Summarize do without it, and without Log.
	Kube client.Client
	Log  slog.Handler
}

// Name identifies a Helm release.
type Name struct {
	Namespace string
	Name      string
}

func (n Name) String() string { return n.Namespace + "/" + n.Name }

func (n Name) compare(other Name) int { return cmp.Compare(n.String(), other.String()) }

// session is one read of one Helm release, and the work that follows it.
// Helm caches the cluster's capabilities, so none is reused.
type session struct {
	Client
	name   Name
	config *action.Configuration
	history
	// keeper is set once a revision is being made.
	keeper *keeper
	// attempt is the one that this revision is part of, or nil.
	attempt *attempt
	// archive is the wanted chart, once it is fetched.
	archive []byte
}

func (c Client) open(name Name) (*session, error) {
	discoverer, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	s := &session{Client: c, name: name}
	s.config = action.NewConfiguration(action.ConfigurationSetLogger(concealingLog{cmp.Or(c.Log, slog.DiscardHandler), s}))
	cached := memory.NewMemCacheClient(discoverer)
	if err := s.config.Init(getter{c.Config, cached, name.Namespace}, name.Namespace, "secret"); err != nil {
		return nil, err
	}
	if plain, ok := s.config.KubeClient.(*kube.Client); ok {
		s.config.KubeClient = stayingClient{plain, restmapper.NewDeferredDiscoveryRESTMapper(cached), s}
	}
	revisions, err := s.config.Releases.History(name.Name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("read the history: %w", err)
	}
	for _, revision := range revisions {
		r, ok := revision.(*release.Release)
		if !ok {
			return nil, fmt.Errorf("read the history: unknown kind of release %T", revision)
		}
		s.history = append(s.history, r)
	}
	releaseutil.SortByRevision(s.history)
	return s, nil
}

// getter gives Helm a cluster without a kubeconfig file or a cache on disk.
type getter struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	namespace string
}

func (g getter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.config), nil }

func (g getter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

func (g getter) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(g.discovery), nil
}

func (g getter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{
		Context:     clientcmdapi.Context{Namespace: g.namespace},
		ClusterInfo: clientcmdapi.Cluster{Server: g.config.Host},
	}
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), overrides)
}
