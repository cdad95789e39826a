package admin

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// ManagesOthers is true if the cluster holds a Cluster of Cluster API, in any version of that API, other than its own.
func (c Cluster) ManagesOthers(ctx context.Context) (bool, error) {
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return false, err
	}
	var served metav1.APIGroupList
	if err := server.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&served); err != nil {
		return false, fmt.Errorf("list the APIs: %w", err)
	}
	i := slices.IndexFunc(served.Groups, func(g metav1.APIGroup) bool { return g.Name == clusterv1.GroupVersion.Group })
	if i < 0 {
		return false, nil
	}
	// Of two Clusters, one is another's.
	clusters, err := c.listNames(ctx, schema.GroupVersion{Group: served.Groups[i].Name, Version: served.Groups[i].PreferredVersion.Version}.WithResource("clusters"), 2)
	if err != nil || len(clusters) != 1 {
		return len(clusters) > 1, err
	}
	nodes, err := c.listNames(ctx, corev1.SchemeGroupVersion.WithResource("nodes"), 50)
	return err == nil && !slices.ContainsFunc(nodes, func(n metav1.PartialObjectMetadata) bool {
		return n.Annotations[clusterv1.ClusterNameAnnotation] == clusters[0].Name && n.Annotations[clusterv1.ClusterNamespaceAnnotation] == clusters[0].Namespace
	}), err
}

func (c Cluster) listNames(ctx context.Context, resource schema.GroupVersionResource, limit int64) ([]metav1.PartialObjectMetadata, error) {
	objects, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	list, err := objects.Resource(resource).List(ctx, metav1.ListOptions{Limit: limit})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource.GroupResource(), err)
	}
	return list.Items, nil
}
