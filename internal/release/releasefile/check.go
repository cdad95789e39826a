package releasefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

var chartName = regexp.MustCompile(`^[A-Za-z0-9][-\w.]{0,249}$`)

const noChartName = "is not the name of a chart; write it as in its Chart.yaml, with no path or version"

func (f *File) check() error {
	switch {
	case f.Version == "":
		return errors.New("version is missing; add the release's version, such as 2.15.0")
	case f.VersionMap == "":
		return errors.New("versionMap is missing; add the path of the channel's version map, such as versions.yaml")
	case f.Updater != nil && *f.Updater == Updater{}:
		return errors.New("updater needs a chart, a minVersion or both")
	case f.NodeConfig != nil && len(f.NodeConfig.DependsOn) > 0:
		return errors.New("nodeConfig cannot have dependsOn, as it is updated before every service")
	}
	return cmp.Or(f.checkServices(), f.checkRemovals(), f.checkOrder(), f.Kubernetes.check(), f.checkHost(), f.checkImages(), f.checkAPIVersions())
}

// installed returns the node configuration module, if there is one, and the services.
func (f *File) installed() []Service {
	if f.NodeConfig == nil {
		return f.Services
	}
	return append([]Service{*f.NodeConfig}, f.Services...)
}

func (f *File) checkServices() error {
	seen := map[string]bool{}
	for _, s := range f.installed() {
		if err := checkHelmRelease(s.Name, s.Namespace); err != nil {
			return fmt.Errorf("service %q: %w", s.Name, err)
		}
		if s.Chart == "" {
			return fmt.Errorf("service %s: chart is missing; give a folder, a .tgz, oci://HOST/PATH:VERSION or https://REPOSITORY/NAME:VERSION", s.Name)
		}
		if seen[s.Name] {
			return fmt.Errorf("service %s is listed twice; names must differ even across namespaces, as dependsOn uses them", s.Name)
		}
		if i := slices.IndexFunc(s.Replaces, func(name string) bool { return !chartName.MatchString(name) }); i >= 0 {
			return fmt.Errorf("service %s: replaces: %.70q %s", s.Name, s.Replaces[i], noChartName)
		}
		seen[s.Name] = true
	}
	return nil
}

func (f *File) checkRemovals() error {
	for i, r := range f.Remove {
		if err := checkHelmRelease(r.Name, r.Namespace); err != nil {
			return fmt.Errorf("remove %q: %w", r.Name, err)
		}
		if slices.ContainsFunc(f.Remove[:i], func(other Removal) bool { return other.Name == r.Name && other.Namespace == r.Namespace }) {
			return fmt.Errorf("remove lists %s/%s twice", r.Namespace, r.Name)
		}
		if slices.ContainsFunc(f.installed(), func(s Service) bool { return s.Name == r.Name && s.Namespace == r.Namespace }) {
			return fmt.Errorf("%s/%s is both removed and installed; drop one of the two entries, and name a former chart in the service's replaces", r.Namespace, r.Name)
		}
		if r.Chart != "" && !chartName.MatchString(r.Chart) {
			return fmt.Errorf("remove %s: chart: %.70q %s", r.Name, r.Chart, noChartName)
		}
		if r.Successor != "" && !slices.ContainsFunc(f.installed(), func(s Service) bool { return s.Name == r.Successor }) {
			return fmt.Errorf("remove %s: its successor %.70q is not among the services", r.Name, r.Successor)
		}
	}
	return nil
}

func checkHelmRelease(name, namespace string) error {
	switch {
	case chartutil.ValidateReleaseName(name) != nil:
		return errors.New("name must be a Helm release name: 1 to 53 lower-case letters, digits, dashes and dots")
	case namespace == "":
		return errors.New("namespace is missing")
	case len(validation.IsDNS1123Label(namespace)) > 0:
		return fmt.Errorf("%q is not a namespace: use up to 63 lower-case letters, digits and dashes", namespace)
	}
	return nil
}

func (k *Kubernetes) check() error {
	switch {
	case k == nil:
		return nil
	case k.Version == "":
		return errors.New("kubernetes.version is missing")
	}
	if err := cmp.Or(k.checkPlatforms(), k.checkRepositories()); err != nil {
		return err
	}
	if len(k.Programs) == 0 {
		k.Programs = officialBinaries(k.Version, k.Platforms)
	}
	for _, platform := range slices.Sorted(maps.Keys(k.Programs)) {
		if !ValidPlatform(platform) || k.Programs[platform] == "" {
			return fmt.Errorf("kubernetes.programs: %q must be a platform with a folder, as in {linux/amd64: ./amd64}", platform)
		}
		if scheme, _, isURL := strings.Cut(k.Programs[platform], "://"); isURL && scheme != "https" {
			return fmt.Errorf("kubernetes.programs: give %s a folder or an https:// URL", platform)
		}
	}
	if i := slices.IndexFunc(k.Images, func(image Image) bool { return image.As != "" }); i >= 0 {
		return fmt.Errorf("kubernetes.images: %s cannot have \"as\", because kubeadm decides where to look for it", k.Images[i].Ref)
	}
	return normalizeImages("kubernetes.images", k.Images)
}

// officialBinaries defaults to the platforms that the updater itself is built for.
func officialBinaries(version Version, platforms []string) map[string]string {
	if len(platforms) == 0 {
		platforms = []string{"linux/amd64", "linux/arm64"}
	}
	programs := map[string]string{}
	for _, platform := range platforms {
		programs[platform] = fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s", version, platform)
	}
	return programs
}

func normalizeImages(section string, list []Image) error {
	seen := map[string]bool{}
	for i, image := range list {
		if image.Ref == "" {
			return fmt.Errorf("%s: entry %d has no ref", section, i+1)
		}
		ref, err := images.Normalize(strings.TrimSpace(image.Ref))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", section, err)
		case seen[ref]:
			return fmt.Errorf("%s lists %s twice", section, ref)
		case redact.HasLogin(image.From):
			return fmt.Errorf("%s: %s: from is %q: %w", section, ref, redact.Address(image.From), images.ErrLogin)
		case image.As != "" && !registry.ValidPath(image.As):
			return fmt.Errorf("%s: %s: as is %q; write a lower-case path with no tag, such as team/app", section, ref, redact.Address(image.As))
		}
		seen[ref], list[i].Ref = true, ref
	}
	return nil
}
