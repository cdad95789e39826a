package authoring

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

const maxServiceName = 53

// A CNI writes into these folders of the host. An operator of one shows only by its name.
var (
	cniFolders   = regexp.MustCompile(`path: *["']?(/etc/cni/net\.d|/opt/cni/bin)`)
	cniOperators = []string{"tigera-operator"}
)

// service is a Helm release that the baseline takes.
type service struct {
	Release helm.Installed
	// Name differs from the Helm release's where another namespace has one of the same name.
	Name, ImageValues string
	// Images are those that it starts, and that are not among those shown by its manifest.
	Images []image
	shown  sets.Set[string]
	source source
}

func (s *service) Chart() string { return s.source.text }

func (s *service) IsCNI() bool {
	return cniFolders.MatchString(s.Release.Manifest) || slices.Contains(cniOperators, s.Release.Chart.Name())
}

func goesBy(name helm.Name, typed string) bool { return typed == name.Name || typed == name.String() }

func (b *baseline) addServices(context.Context) error {
	for _, typed := range slices.Concat(slices.Sorted(maps.Keys(b.options.Charts)), b.options.Skip) {
		if !slices.ContainsFunc(b.inventory.Releases, func(r helm.Installed) bool { return goesBy(r.Name, typed) }) {
			return fmt.Errorf("the cluster has no Helm release %q; see: helm list --all-namespaces", typed)
		}
	}
	for _, r := range b.inventory.Releases {
		switch {
		case r.Chart != nil && r.Chart.Name() == v1.Name:
			b.warnf("The updater is already installed here, so the cluster has a platform version and may be on a release of its own. See: stm update status")
		case slices.ContainsFunc(b.options.Skip, func(typed string) bool { return goesBy(r.Name, typed) }):
			b.leaveOut(r, "as you chose")
		case r.Chart == nil || r.Status == common.StatusUninstalling:
			b.warnf("Helm release %s.", b.leaveOut(r, fmt.Sprintf("as it is %s and has no deployed revision", r.Status)))
		case r.Manager != "":
			b.warnf("Helm release %s.", b.leaveOut(r, "as "+r.Manager+" manages it"))
		default:
			if err := b.addService(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *baseline) leaveOut(r helm.Installed, why string) string {
	b.LeftOut = append(b.LeftOut, fmt.Sprintf("%s is left out, %s", r.Name, why))
	return b.LeftOut[len(b.LeftOut)-1]
}

func (b *baseline) addService(r helm.Installed) error {
	s := &service{Release: r, source: source{text: releasefile.Gap}}
	b.Services = append(b.Services, s)
	if r.Status != common.StatusDeployed {
		b.warnf("The latest revision of Helm release %s is %s, so the release takes the deployed one, with chart %s. Fix it before an update.", r.Name, r.Status, r.Chart.Metadata.Version)
	}
	for _, key := range []string{r.Name.String(), r.Name.Name} {
		if typed, given := b.options.Charts[key]; given {
			if err := b.setSource(s, typed); err != nil {
				return fmt.Errorf("--chart %s: %w", key, err)
			}
			return nil
		}
	}
	if found := b.options.Repositories.find(r.Chart.Metadata); len(found) == 1 {
		s.source.text = found[0]
	}
	return nil
}

// setSource refuses another chart than the installed one, which an update would then put in its place.
func (b *baseline) setSource(s *service, typed string) error {
	c := s.Release.Chart.Metadata
	found, err := b.typedSource(completed(b.options.Repositories.expand(typed, c), c))
	switch {
	case err != nil:
		return err
	case found.local != nil && found.local.Name() != c.Name:
		return fmt.Errorf("that is the chart %s, and %s runs %s", found.local.Name(), s.Release.Name, c.Name)
	case found.version != "" && !sameVersion(found.version, c.Version):
		return fmt.Errorf("that is version %s, and %s runs %s; give that one, and raise it with stm release next", found.version, s.Release.Name, c.Version)
	}
	s.source = found
	return nil
}

func (b *baseline) askForCharts(context.Context) error {
	for _, s := range slices.Clone(b.Services) {
		if s.source.text != releasefile.Gap || b.options.Ask == nil {
			continue
		}
		if err := b.options.Ask(b.question(s), func(answer string) error { return b.takeAnswer(s, answer) }); err != nil {
			return err
		}
	}
	b.nameServices()
	return nil
}

func (b *baseline) question(s *service) string {
	c := s.Release.Chart.Metadata
	question := fmt.Sprintf("Where does the chart %s %s of Helm release %s come from?\n", c.Name, c.Version, s.Release.Name)
	if found := b.options.Repositories.find(c); len(found) > 0 {
		question += "  Several of your repositories have it: " + strings.Join(found, ", ") + ".\n"
	}
	return question + "  Give its repository's https:// or oci:// URL, a .tgz or a folder.\n  Type \"skip\" to leave this release out, or press Enter to fill it in later."
}

func (b *baseline) takeAnswer(s *service, answer string) error {
	switch strings.ToLower(answer) {
	case "":
	case "skip":
		b.leaveOut(s.Release, "as you chose")
		b.Services = slices.DeleteFunc(b.Services, func(other *service) bool { return other == s })
	default:
		return b.setSource(s, answer)
	}
	return nil
}

// nameServices lets the first of a name keep it. A cluster finds the others through spec.services.
func (b *baseline) nameServices() {
	owners := map[string]*service{}
	for _, s := range slices.Backward(b.Services) {
		s.Name, owners[s.Release.Name.Name] = s.Release.Name.Name, s
	}
	for _, s := range b.Services {
		name := s.Release.Name
		if owners[s.Name] == s {
			continue
		}
		if s.Name += "-" + name.Namespace; len(s.Name) > maxServiceName || owners[s.Name] != nil {
			s.Name = fmt.Sprintf("%s-%.8s", strings.TrimRight(fmt.Sprintf("%.44s", s.Name), ".-"), digest.FromString(name.String()).Encoded())
		}
		owners[s.Name] = s
		b.warnf("Helm release %s is the service %s, as its name is taken. A cluster updates it only with {name: %[2]s, releaseName: %s} in spec.services of its ShturvalUpdate.", name, s.Name, name.Name)
	}
}

func (b *baseline) addImageValues(ctx context.Context) error {
	cluster := setting{apiVersions: b.APIVersions, running: sets.New[string]()}
	if b.Kubernetes != nil {
		cluster.kubernetes = string(b.Kubernetes.Version)
	}
	for _, use := range b.inventory.Uses {
		cluster.running.Insert(use.Image)
	}
	for _, s := range b.Services {
		kept, exact := imageValues(ctx, s.Release, s.source.local, cluster)
		if err := helmchart.Runaway(); err != nil {
			return err
		} else if len(kept) == 0 {
			continue
		}
		text, err := yaml.Marshal(kept)
		if err != nil {
			return err
		}
		header := fmt.Sprintf("# Values of %s that decide which images its chart uses.\n# A build reads them only to find images. No cluster gets them.\n", s.Release.Name)
		if !exact {
			header += "# The chart could not be tried out in full, so these are all the switches. Keep those that matter.\n"
		}
		s.ImageValues = "image-values/" + s.Name + ".yaml"
		b.create(s.ImageValues, append([]byte(header), text...))
	}
	return nil
}
