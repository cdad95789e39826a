package helm

import (
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// CheckServiceNames finds the overrides that look like a typo, as the service that one was to protect would be changed
// or removed. One that resembles nothing may be left from an older release, and passes.
func CheckServiceNames(overrides []v1.ServiceOverride, services []string) (found report.Findings) {
	for _, o := range overrides {
		i := slices.IndexFunc(services, func(service string) bool {
			_, has := overrideOf(overrides, service)
			return !has && levenshtein.ComputeDistance(o.Name, service) <= min(2, len(service)/3)
		})
		if i >= 0 && !slices.Contains(services, o.Name) {
			found.Add(v1.CheckServiceNames, v1.ReasonUnknownService, "ShturvalUpdate "+v1.Name,
				fmt.Sprintf("spec.services names %q, which no release on the route has", o.Name), fmt.Sprintf("correct it to %q, or remove it", services[i]))
		}
	}
	return found
}

// CheckUpdater returns a *report.Problem if an updater is too old for the later stages of a release.
func CheckUpdater(version string, release *bundle.Release) error {
	if release.Updater == nil || !versionmap.Older(version, release.Updater.MinVersion) {
		return nil
	}
	return &report.Problem{Reason: v1.ReasonUpdaterTooOld, Message: fmt.Sprintf(
		"release %s needs updater %s or later, and would be installed by %s; upgrade the updater's Helm release first",
		release.Version, release.Updater.MinVersion, version)}
}
