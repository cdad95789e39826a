package removedapi

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// stored finds the objects that the target cannot read. No request has to show them.
func stored(ctx context.Context, config *rest.Config, target *version.Version) (found report.Findings) {
	for _, d := range unconverted {
		if target.Minor() < d.minor {
			continue
		}
		for kind := range strings.FieldsSeq(d.kinds) {
			api := API{schema.GroupVersionKind{Group: d.group, Version: d.version, Kind: kind}, version.MajorMinor(1, d.minor)}
			switch exists, err := hasObjects(ctx, config, api.GroupVersionKind); {
			case err != nil:
				found.Unread("API "+api.String(), err, v1.CheckRemovedAPIs)
			case exists:
				found.Add(v1.CheckRemovedAPIs, v1.ReasonRemovedAPIStored, "API "+api.String(),
					fmt.Sprintf("it has objects, and Kubernetes %s removes it", api.Removed),
					"delete them, and take the API out of the API server's --runtime-config")
			}
		}
	}
	return found
}

// hasObjects goes by discovery first, which anybody may read, as hardly any cluster serves an alpha API.
func hasObjects(ctx context.Context, config *rest.Config, gvk schema.GroupVersionKind) (bool, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return false, err
	}
	if err = server.RESTClient().Get().AbsPath("/apis", gvk.Group, gvk.Version).Do(ctx).Error(); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	objects, err := metadata.NewForConfig(config)
	if err != nil {
		return false, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	list, err := objects.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(list.Items) > 0, client.IgnoreNotFound(err)
}
