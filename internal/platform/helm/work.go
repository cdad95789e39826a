package helm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// StampValue is the value of the updater's own chart that tells its pod which release has installed it.
const StampValue = "releaseDigest"

// Work is a release as one cluster installs it.
type Work struct {
	Release *bundle.Release
	// Former is the release that the cluster comes from, or nil. It tells the chart of a removal that names none.
	Former *bundle.Release
	Spec   v1.ShturvalUpdateSpec
	// Mirror may be nil for work that is only looked at.
	Mirror *bundle.Repository
}

// Updater is the first stage. It has no step where the release leaves the updater as it is.
func (w Work) Updater(helmRelease, digest, pullSecret string) ([]Step, error) {
	if w.Release.Updater == nil || w.Release.Updater.Chart == nil {
		return nil, nil
	}
	image, found := UpdaterImage(w.Release)
	if !found {
		return nil, &report.Problem{Reason: v1.ReasonReleaseIncomplete, Message: "the release has an updater chart without an image; choose a later version"}
	}
	step := Step{Service: "the updater", Wanted: w.wanted(Name{Namespace: v1.Namespace, Name: helmRelease}, *w.Release.Updater.Chart)}
	step.Optional, step.NoWait = true, true
	step.Values = map[string]string{StampValue: digest, "releaseChart": step.Chart.Version, "releasePullSecret": pullSecret}
	if w.Mirror != nil {
		step.Values["releaseImage"] = w.Mirror.Reference(image.Artifact)
	}
	return []Step{step}, nil
}

// UpdaterImage finds the image of the release's updater, if it has one.
func UpdaterImage(release *bundle.Release) (bundle.Image, bool) {
	for _, image := range release.Images {
		if u := release.Updater; u != nil && u.Chart != nil && slices.Contains(u.Chart.Images, image.Ref) {
			return image, true
		}
	}
	return bundle.Image{}, false
}

// Removals is the stage RemoveServices. A removal with a successor is in that one's stage.
func (w Work) Removals() []Step { return w.removalsBefore("") }

func (w Work) removalsBefore(successor string) (steps []Step) {
	for _, removal := range w.Release.Remove {
		if removal.Successor != successor {
			continue
		}
		step := w.local(removal.Name, removal.Namespace)
		step.Remove, step.Successor, step.Chart.Name = true, successor, cmp.Or(removal.Chart, w.formerChart(removal))
		step.Platform, step.Mirror, step.Timeout = w.Release, w.Mirror, w.Spec.HelmTimeout.Duration
		steps = append(steps, step)
	}
	return steps
}

// NeedsFormer reports whether a release has a removal that names no chart.
func NeedsFormer(release *bundle.Release) bool {
	return release != nil && slices.ContainsFunc(release.Remove, func(r bundle.Removal) bool { return r.Chart == "" })
}

func (w Work) formerChart(removal bundle.Removal) string {
	for _, service := range all(w.Former) {
		if service.Name == removal.Name && service.Namespace == removal.Namespace {
			return service.Chart.Name
		}
	}
	return ""
}

// all returns the services of a release, which may be nil, with its node configuration module.
func all(release *bundle.Release) []bundle.Service {
	switch {
	case release == nil:
		return nil
	case release.NodeConfig == nil:
		return release.Services
	}
	return append(slices.Clone(release.Services), *release.NodeConfig)
}

// BeforeKubernetes is the stage NodeConfig.
func (w Work) BeforeKubernetes() []Step {
	services := slices.DeleteFunc(slices.Clone(w.Release.Services), func(s bundle.Service) bool { return !s.BeforeKubernetes })
	if w.Release.NodeConfig != nil {
		services = slices.Insert(services, 0, *w.Release.NodeConfig)
	}
	return w.upgrades(services)
}

// AfterKubernetes is the stage Services.
func (w Work) AfterKubernetes() []Step {
	return w.upgrades(slices.DeleteFunc(slices.Clone(w.Release.Services), func(s bundle.Service) bool { return s.BeforeKubernetes }))
}

// DependsOn names the services that must be up to date before the given one.
func (w Work) DependsOn(service string) []string {
	if i := slices.IndexFunc(w.Release.Services, func(s bundle.Service) bool { return s.Name == service }); i >= 0 {
		return w.Release.Services[i].DependsOn
	}
	return nil
}

func (w Work) upgrades(services []bundle.Service) (steps []Step) {
	for _, service := range services {
		step := w.local(service.Name, service.Namespace)
		replaces := slices.Concat(step.Replaces, service.Replaces)
		step.Wanted = w.wanted(step.Name, service.Chart)
		step.Replaces, step.Predecessors = replaces, w.removalsBefore(service.Name)
		step.Optional, step.Listed, step.Unpinned = service.Optional, service.Images, service.Unpinned
		// An entry that spells out the whole name asks for that very release.
		if local, _ := overrideOf(w.Spec.Services, service.Name); local.ReleaseName == "" || local.Namespace == "" {
			needed := slices.ContainsFunc(w.Release.Services, func(s bundle.Service) bool { return slices.Contains(s.DependsOn, service.Name) })
			step.Single = &Single{Besides: w.releases(), Needed: needed && !service.Optional}
		}
		steps = append(append(steps, step.Predecessors...), step)
	}
	return steps
}

// releases names the Helm releases that the release installs or removes.
func (w Work) releases() (names []Name) {
	for _, service := range all(w.Release) {
		names = append(names, w.local(service.Name, service.Namespace).Name)
	}
	for _, removal := range w.Release.Remove {
		names = append(names, w.local(removal.Name, removal.Namespace).Name)
	}
	return names
}

func (w Work) wanted(name Name, chart bundle.Chart) Wanted {
	return Wanted{Name: name, Chart: chart, Platform: w.Release, Mirror: w.Mirror, Timeout: w.Spec.HelmTimeout.Duration}
}

// local applies the cluster's overrides to a service of the release.
func (w Work) local(service, namespace string) Step {
	local, _ := overrideOf(w.Spec.Services, service)
	name := Name{Namespace: cmp.Or(local.Namespace, namespace), Name: cmp.Or(local.ReleaseName, service)}
	step := Step{Service: service, Wanted: Wanted{Name: name}, Excluded: local.Exclude}
	if local.Chart != "" {
		step.Replaces = []string{local.Chart}
	}
	return step
}

func overrideOf(overrides []v1.ServiceOverride, service string) (v1.ServiceOverride, bool) {
	if i := slices.IndexFunc(overrides, func(o v1.ServiceOverride) bool { return o.Name == service }); i >= 0 {
		return overrides[i], true
	}
	return v1.ServiceOverride{}, false
}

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
