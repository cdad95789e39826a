package authoring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// serverGroups are Kubernetes' own too, though client-go has no types for them.
var serverGroups = []string{"apiextensions.k8s.io", "apiregistration.k8s.io"}

// readAPIs lists, as a chart asks about them, the APIs that were added to the cluster.
func (s *Inventory) readAPIs(ctx context.Context, server discovery.DiscoveryInterfaceWithContext) error {
	_, lists, err := server.ServerGroupsAndResourcesWithContext(ctx)
	found := sets.New[string]()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version := range partial.Groups {
			if isAdded(version.String()) {
				s.SilentAPIs = append(s.SilentAPIs, version.String())
			}
		}
		slices.Sort(s.SilentAPIs)
		found.Insert(s.SilentAPIs...)
	} else if err != nil {
		return fmt.Errorf("list the cluster's APIs: %w", err)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if isAdded(list.GroupVersion) && !strings.Contains(resource.Name, "/") {
				found.Insert(list.GroupVersion, list.GroupVersion+"/"+resource.Kind)
			}
		}
	}
	s.APIVersions = sets.List(found)
	return nil
}

// isAdded is false for the updater's API too, so that a cluster gives the same list before and after its adoption.
func isAdded(groupVersion string) bool {
	group, _, named := strings.Cut(groupVersion, "/")
	return named && !scheme.Scheme.IsGroupRegistered(group) && !slices.Contains(serverGroups, group) && group != v1.GroupVersion.Group
}
