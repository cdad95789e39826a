package helm

import (
	"context"
	"fmt"
	"log/slog"
	"path"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/removedapi"
)

// parallelReads bounds the requests in flight, in place of a limit on their rate.
const parallelReads = 16

// cluster is a read-only view of a cluster, as a chart meets it. Forecast moves it along a route on paper.
type cluster struct {
	// gitVersion is what templates see. It may have a suffix, which version lacks.
	gitVersion string
	version    *version.Version
	kinds      sets.Set[schema.GroupVersionKind]
	// planned holds the objects that earlier steps of a route make.
	planned map[operands.Ref]object
	// rendered holds the objects of the Helm releases that were asked about, or that earlier steps change.
	rendered map[Name]sets.Set[operands.Ref]

	// These know only today's cluster. dryRun stores nothing.
	today    *version.Version
	mapper   meta.RESTMapper
	reader   client.Reader
	dryRun   client.Client
	webhooks map[string][]object
}

func discover(ctx context.Context, config *rest.Config) (*cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.WarningHandlerWithContext = -1, nil, rest.NoWarnings{}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's version: %w", err)
	}
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, server)
	if err != nil {
		return nil, fmt.Errorf("list the cluster's APIs: %w", err)
	}
	c := &cluster{gitVersion: info.GitVersion, kinds: servedKinds(groups), planned: map[operands.Ref]object{}, mapper: restmapper.NewDiscoveryRESTMapper(groups)}
	c.rendered = map[Name]sets.Set[operands.Ref]{}
	if c.version, err = version.ParseGeneric(info.GitVersion); err != nil {
		return nil, err
	}
	// Without a logger, controller-runtime prints a stack trace in a binary that has not set one.
	direct, err := client.New(config, client.Options{Mapper: c.mapper, Log: logr.FromSlogHandler(slog.DiscardHandler)})
	c.today, c.reader, c.dryRun, c.webhooks = c.version, direct, client.NewDryRunClient(direct), map[string][]object{}
	return c, err
}

func servedKinds(groups []*restmapper.APIGroupResources) sets.Set[schema.GroupVersionKind] {
	kinds := sets.New[schema.GroupVersionKind]()
	for _, group := range groups {
		for name, resources := range group.VersionedResources {
			for _, resource := range resources {
				kinds.Insert(schema.GroupVersionKind{Group: group.Group.Name, Version: name, Kind: resource.Kind})
			}
		}
	}
	return kinds
}

// apiVersions lists the kinds as .Capabilities.APIVersions does.
func (c *cluster) apiVersions() []string {
	names := sets.New[string]()
	for gvk := range c.kinds {
		names.Insert(gvk.GroupVersion().String(), path.Join(gvk.GroupVersion().String(), gvk.Kind))
	}
	return sets.List(names)
}

// upgrade moves the view to a later Kubernetes, and returns the APIs that this removes.
func (c *cluster) upgrade(to *version.Version) []removedapi.API {
	removed := removedapi.Between(c.version, to)
	for _, api := range removed {
		c.kinds.Delete(api.GroupVersionKind)
	}
	c.kinds.Insert(removedapi.Added(c.version, to)...)
	c.version, c.gitVersion = to, "v"+to.String()
	return removed
}

func (c *cluster) id(kind schema.GroupKind, namespace, name string) operands.Ref {
	if mapping, err := c.mapper.RESTMapping(kind); err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return operands.Ref{GroupKind: kind, Namespace: namespace, Name: name}
}

func (c *cluster) idOf(o object) operands.Ref {
	return c.id(o.GroupVersionKind().GroupKind(), o.Namespace, o.Name)
}

// existing returns those of the objects that today's cluster has, in their order and with its metadata.
func (c *cluster) existing(ctx context.Context, objects []object) ([]object, error) {
	type answer struct {
		seen *metav1.PartialObjectMetadata
		err  error
	}
	answers := parallel.Map(parallelReads, objects, func(o object) (a answer) {
		a.seen, a.err = c.metadata(ctx, o)
		return a
	})
	var found []object
	for i, o := range objects {
		if a := answers[i]; a.err != nil {
			return nil, unreadError{fmt.Errorf("read %s %s: %w", o.Kind, o.Name, a.err)}
		} else if a.seen != nil {
			o.ObjectMeta = a.seen.ObjectMeta
			found = append(found, o)
		}
	}
	return found, nil
}

func metadataOf(list schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	empty := &metav1.PartialObjectMetadataList{}
	empty.SetGroupVersionKind(list)
	return empty
}

func (c *cluster) metadata(ctx context.Context, o object) (*metav1.PartialObjectMetadata, error) {
	mapping, err := stayingMapping(c.mapper, o.GroupVersionKind())
	if o.Name == "" || meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	seen := &metav1.PartialObjectMetadata{}
	seen.SetGroupVersionKind(mapping.GroupVersionKind)
	if err = c.reader.Get(ctx, client.ObjectKeyFromObject(&o), seen); apierrors.IsNotFound(err) {
		return nil, nil
	}
	return seen, err
}

// unreadError is a refusal or no answer, which says nothing about a chart or a release.
type unreadError struct{ error }

func (e unreadError) Unwrap() error { return e.error }
