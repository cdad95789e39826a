package removedapi

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const inUseRemedy = "move its clients to a newer version of the API; the audit log marks their requests with k8s.io/removed-release. " +
	"The API server remembers a request until it restarts, so then waive the check " + string(v1.CheckRemovedAPIs)

// InUse finds the APIs that the target, such as "1.34.3", no longer serves, and that clients have asked for.
// It sees what one API server has been asked since it started.
func InUse(ctx context.Context, config *rest.Config, target string) report.Findings {
	var found report.Findings
	kubernetes, err := version.ParseGeneric(target)
	if err != nil {
		found.Unknown(v1.CheckRemovedAPIs, "Kubernetes "+target, err.Error())
		return found
	}
	found = stored(ctx, config, kubernetes)
	requested, mapper, err := observe(ctx, config)
	if err != nil {
		found.Unread("The API server's metrics", err, v1.CheckRemovedAPIs)
		return found
	}
	for _, r := range requested {
		if removed, used := judge(r, mapper); used && kubernetes.AtLeast(removed) {
			found.Add(v1.CheckRemovedAPIs, v1.ReasonRemovedAPIInUse, fmt.Sprintf("API %s %s", r.GroupVersion(), r.Resource),
				fmt.Sprintf("a client has used it since the API server started, and Kubernetes %s removes it", removed), inUseRemedy)
		}
	}
	return found
}

func observe(ctx context.Context, config *rest.Config) ([]request, meta.RESTMapper, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	metrics, err := server.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = metrics.Close() }()
	requested, err := deprecatedRequests(metrics)
	if err != nil || len(requested) == 0 {
		return nil, nil, err
	}
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, server)
	return requested, restmapper.NewDiscoveryRESTMapper(groups), err
}

// judge says when a requested API goes, and whether the request can be put down to a client.
func judge(r request, mapper meta.RESTMapper) (removed *version.Version, used bool) {
	gvk, err := mapper.KindFor(r.GroupVersionResource)
	if err != nil {
		return r.removed, true
	}
	// A removal may have been put off since the API server was built.
	if api, found := Find(gvk); found {
		r.removed = api.Removed
	} else if slices.Contains(staying, gvk) {
		return r.removed, false
	}
	// The garbage collector and the namespace controller read every resource, in its preferred version.
	preferred, err := mapper.RESTMapping(gvk.GroupKind())
	return r.removed, r.written || err != nil || preferred.GroupVersionKind != gvk
}
