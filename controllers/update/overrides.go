package update

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/helm"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// localJob applies the cluster's overrides to a service of the release.
func localJob(overrides []v1.ServiceOverride, service, namespace string) job {
	local, _ := overrideOf(overrides, service)
	name := helm.Name{Namespace: cmp.Or(local.Namespace, namespace), Name: cmp.Or(local.ReleaseName, service)}
	return job{service: service, release: name, excluded: local.Exclude}
}

func overrideOf(overrides []v1.ServiceOverride, service string) (v1.ServiceOverride, bool) {
	if i := slices.IndexFunc(overrides, func(o v1.ServiceOverride) bool { return o.Name == service }); i >= 0 {
		return overrides[i], true
	}
	return v1.ServiceOverride{}, false
}

func serviceNames(release *bundle.Release) []string {
	var names []string
	for _, service := range slices.Concat(beforeKubernetes(release), afterKubernetes(release)) {
		names = append(names, service.Name)
	}
	for _, removal := range release.Remove {
		names = append(names, removal.Name)
	}
	return names
}

// checkOverrides refuses an override that looks like a typo, as the service that it was to protect would be changed
// or removed. One that resembles nothing may be left from an older release, and passes.
func checkOverrides(overrides []v1.ServiceOverride, services []string) error {
	for _, o := range overrides {
		if slices.Contains(services, o.Name) {
			continue
		}
		for _, service := range services {
			if _, has := overrideOf(overrides, service); !has && levenshtein.ComputeDistance(o.Name, service) <= min(2, len(service)/3) {
				return &report.Problem{Reason: v1.ReasonUnknownService, Message: fmt.Sprintf(
					"spec.services names %q, which no release on the route has; correct it to %q, or remove it", o.Name, service)}
			}
		}
	}
	return nil
}
