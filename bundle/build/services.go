package build

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/release/chartimages"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// operandsUpdater is the first updater that honours Unpinned, pins all places of an image alike, and keeps redirects current.
const operandsUpdater = "0.2.0"

// removalsUpdater is the first that honours a removal's chart and successor.
const removalsUpdater = "0.2.0"

// plannedService is a service whose images are being found.
type plannedService struct {
	*chartimages.Chart
	entry releasefile.Service
	into  *bundle.Service
	// listed says where the publisher has listed each image.
	listed map[string]string
}

func (s *plannedService) explain(err error) error {
	return fmt.Errorf("service %s: chart %s: %w", s.entry.Name, redact.Bare(s.entry.Chart), err)
}

func (b *builder) addServices(ctx context.Context, release *bundle.Release) error {
	var services []*plannedService
	if b.file.NodeConfig != nil {
		release.NodeConfig = &bundle.Service{}
		services = append(services, &plannedService{entry: *b.file.NodeConfig, into: release.NodeConfig})
	}
	release.Services = make([]bundle.Service, len(b.file.Services))
	for i, entry := range b.file.Services {
		services = append(services, &plannedService{entry: entry, into: &release.Services[i]})
	}
	var charts []*chartimages.Chart
	for _, s := range services {
		if err := b.readService(ctx, s); err != nil {
			return err
		}
		charts = append(charts, s.Chart)
	}
	if err := rendering(ctx, func() { chartimages.Run(charts, b.file.APIVersions) }); err != nil {
		return err
	}
	for _, s := range services {
		if s.Err != nil {
			return s.explain(s.Err)
		}
		var questions []chartimages.Question
		if err := rendering(ctx, func() { questions = s.Questions(ctx) }); err != nil {
			return s.explain(err)
		}
		for _, q := range questions {
			b.warnOfQuestion(s, q)
		}
	}
	if err := b.chooseImages(ctx, services); err != nil {
		return err
	}
	b.requireCarefulRemovals(release)
	return b.requireUpdater(release, services)
}

func (b *builder) readService(ctx context.Context, s *plannedService) error {
	e := s.entry
	c, unpacked, err := b.chart(ctx, e)
	if err != nil {
		return s.explain(err)
	}
	*s.into = bundle.Service{
		Name: e.Name, Namespace: e.Namespace, Chart: c, Replaces: e.Replaces,
		DependsOn: e.DependsOn, BeforeKubernetes: e.BeforeKubernetes, Optional: e.Optional, Unpinned: e.PinImages != nil && !*e.PinImages,
	}
	s.Chart = &chartimages.Chart{Chart: unpacked, Options: helmchart.RenderOptions{Name: e.Name, Namespace: e.Namespace, KubeVersion: b.kubeVersion}}
	if s.Values, err = b.imageValues(e); err != nil {
		return s.explain(err)
	}
	refs, err := b.imageList(ctx, e.ImageList)
	if err != nil {
		return fmt.Errorf("service %s: imageList %s: %w", e.Name, redact.Bare(e.ImageList), err)
	}
	s.listed = map[string]string{}
	for _, ref := range refs {
		s.listed[ref] = "imageList " + redact.Bare(e.ImageList)
	}
	for _, image := range e.Images {
		s.listed[image.Ref] = "the service's images"
	}
	return nil
}

func (b *builder) imageValues(entry releasefile.Service) (files []chartimages.Values, err error) {
	for _, name := range entry.ImageValues {
		text, err := safetext.ReadFile(b.path(name), releasefile.MaxSize)
		if err != nil {
			return nil, fmt.Errorf("imageValues: %w", err)
		}
		values, err := helmchart.LoadValues(text)
		if err != nil {
			return nil, fmt.Errorf("imageValues %s: %w", name, err)
		}
		files = append(files, chartimages.Values{Name: name, Values: values})
	}
	return files, nil
}

func (b *builder) imageList(ctx context.Context, location string) ([]string, error) {
	if location == "" {
		return nil, nil
	}
	if strings.HasPrefix(location, "https://") {
		text, err := b.download(ctx, helmchart.Login{}, location, releasefile.MaxSize)
		if err != nil {
			return nil, err
		}
		return releasefile.ParseImageList(text)
	}
	text, err := safetext.ReadFile(b.path(location), releasefile.MaxSize)
	if err != nil {
		return nil, err
	}
	return releasefile.ParseImageList(text)
}

func (b *builder) warnOfQuestion(s *plannedService, q chartimages.Question) {
	var changes []string
	if len(q.Adds) > 0 {
		changes = append(changes, "uses "+strings.Join(q.Adds, ", "))
	}
	if len(q.Drops) > 0 {
		changes = append(changes, "does not use "+strings.Join(q.Drops, ", "))
	}
	condition, remedy := "serves", "if yours do, add that to apiVersions"
	if q.Assumed {
		condition, remedy = "does not serve", "if yours do not, list what it then uses under the service's images"
	}
	b.warn("service %s: where a cluster %s %s, its chart %s; %s", s.entry.Name, condition, strings.Join(q.APIs, " and "), strings.Join(changes, " and "), remedy)
}

// requireUpdater keeps a release from an updater that would install it wrongly.
func (b *builder) requireUpdater(release *bundle.Release, services []*plannedService) error {
	i := slices.IndexFunc(services, func(s *plannedService) bool { return s.into.Unpinned })
	unpinned := i >= 0
	if !unpinned {
		i = slices.IndexFunc(services, (*plannedService).hasOperands)
	}
	switch brings := b.updaterVersion; {
	case i < 0:
	case versionmap.Older(brings, operandsUpdater) && unpinned:
		return fmt.Errorf("service %s has pinImages: false, which needs updater %s, but the release installs %s; use a newer updater chart", services[i].entry.Name, operandsUpdater, brings)
	case versionmap.Older(brings, operandsUpdater):
		b.warn("the release installs updater %s, which does not lead all images of service %s to the mirror; use the chart of %s or later", brings, services[i].entry.Name, operandsUpdater)
	default:
		needUpdater(release, operandsUpdater)
	}
	return nil
}

// requireCarefulRemovals keeps a release from an updater that would remove another chart, or remove it long before its successor.
func (b *builder) requireCarefulRemovals(release *bundle.Release) {
	switch i := slices.IndexFunc(release.Remove, func(r bundle.Removal) bool { return r.Chart != "" || r.Successor != "" }); {
	case i < 0:
	case versionmap.Older(b.updaterVersion, removalsUpdater):
		b.warn("the release installs updater %s, which removes %s at once and whatever its chart; use the chart of %s or later", b.updaterVersion, release.Remove[i].Name, removalsUpdater)
	default:
		needUpdater(release, removalsUpdater)
	}
}

func needUpdater(r *bundle.Release, version string) {
	if r.Updater == nil {
		r.Updater = &bundle.Updater{}
	}
	if r.Updater.MinVersion == "" || versionmap.Older(r.Updater.MinVersion, version) {
		r.Updater.MinVersion = version
	}
}

// hasOperands reports whether one of the service's images is named where earlier updaters do not look.
func (s *plannedService) hasOperands() bool {
	return len(s.into.Images)+len(s.into.Chart.Static) > 0 || slices.ContainsFunc(s.Images(), func(f images.Finding) bool {
		_, included := slices.BinarySearch(s.into.Chart.Images, f.Ref)
		return included && !f.Plain
	})
}
