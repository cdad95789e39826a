package bundle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/shturval-updater/shturval-updater/internal/chartpack"
	"github.com/shturval-updater/shturval-updater/internal/images"
	"github.com/shturval-updater/shturval-updater/internal/names"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
	"github.com/shturval-updater/shturval-updater/internal/releasefile"
	"github.com/shturval-updater/shturval-updater/internal/render"
)

// The Helm release as which the updater's chart is rendered.
const (
	updaterName      = "shturval-update"
	updaterNamespace = "shturval-update-system"
)

func (b *builder) addCharts(ctx context.Context, release *Release) error {
	startMeter(b.OnProgress, "Reading charts", 0)
	var err error
	if release.Updater, err = b.updater(ctx); err != nil {
		return fmt.Errorf("updater: %w", err)
	}
	if b.file.NodeConfig != nil {
		service, err := b.service(ctx, *b.file.NodeConfig)
		if err != nil {
			return err
		}
		release.NodeConfig = &service
	}
	for _, entry := range b.file.Services {
		service, err := b.service(ctx, entry)
		if err != nil {
			return err
		}
		release.Services = append(release.Services, service)
	}
	// Two services can use one chart with different values. The first keeps the tag.
	owners := map[string]digest.Digest{}
	for _, c := range release.charts() {
		if owner, taken := owners[c.name()]; taken && owner != c.Digest {
			c.Tag = ""
		}
		owners[c.name()] = c.Digest
	}
	return nil
}

func (b *builder) updater(ctx context.Context) (*Updater, error) {
	entry := b.file.Updater
	if entry == nil {
		return nil, nil
	}
	updater := &Updater{MinVersion: string(entry.MinVersion)}
	if entry.Chart == "" {
		return updater, nil
	}
	c, err := b.chart(ctx, releasefile.Service{Name: updaterName, Namespace: updaterNamespace, Chart: entry.Chart})
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", displayed(entry.Chart), err)
	}
	if len(c.Images) != 1 {
		return nil, fmt.Errorf("chart %s must use exactly one image, the updater's own, and it uses %d %v", displayed(entry.Chart), len(c.Images), c.Images)
	}
	updater.Chart = &c
	return updater, nil
}

func (b *builder) service(ctx context.Context, entry releasefile.Service) (Service, error) {
	c, err := b.chart(ctx, entry)
	if err != nil {
		return Service{}, fmt.Errorf("service %s: chart %s: %w", entry.Name, displayed(entry.Chart), err)
	}
	return Service{
		Name: entry.Name, Namespace: entry.Namespace, Chart: c,
		DependsOn: entry.DependsOn, BeforeKubernetes: entry.BeforeKubernetes, Optional: entry.Optional,
	}, nil
}

func (b *builder) chart(ctx context.Context, entry releasefile.Service) (Chart, error) {
	source, err := b.readChart(ctx, entry.Chart)
	if err != nil {
		return Chart{}, err
	}
	if source.archive == nil || len(entry.Values) > 0 {
		archive, err := chartpack.Pack(source.chart, entry.Values)
		if err != nil {
			return Chart{}, err
		}
		// Images are looked for in the very archive that a cluster will get.
		if source, err = unpackChart(archive); err != nil {
			return Chart{}, err
		}
	}
	if err := chartpack.CheckInstallable(source.chart); err != nil {
		return Chart{}, err
	}
	c := Chart{Name: source.chart.Name(), Version: source.chart.Metadata.Version}
	if c.Images, err = b.findImages(source.chart, entry); err != nil {
		return Chart{}, err
	}
	manifest, err := b.storeChart(ctx, source)
	if err != nil {
		return Chart{}, err
	}
	// A tag cannot hold "+", and Helm looks for "_" in its place.
	c.Artifact = newArtifact(names.ChartsPath+c.Name, strings.ReplaceAll(c.Version, "+", "_"), manifest.Descriptor)
	if !registry.ValidPath(c.Path) {
		return Chart{}, fmt.Errorf("its name %q cannot be a repository; use lower-case letters, digits and dashes", c.Name)
	}
	return c, nil
}

func (b *builder) storeChart(ctx context.Context, source chartSource) (oci.Blob, error) {
	if source.published != nil {
		return source.published.Root, source.published.Walk(ctx, b.visitor(names.ChartsPath+source.chart.Name(), b.add))
	}
	config, err := oci.NewJSON(chartConfigType, source.chart.Metadata)
	if err != nil {
		return oci.Blob{}, err
	}
	layer := oci.NewBlob(chartContentType, source.archive)
	manifest, err := oci.NewManifest(config.Descriptor, layer.Descriptor)
	b.addBlobs(config, layer, manifest)
	return manifest, err
}

func (b *builder) findImages(c *chart.Chart, entry releasefile.Service) ([]string, error) {
	refs, err := b.imagesWith(c, entry, nil)
	// A chart may require values that only an administrator has. imageValues then stand in for them.
	if err != nil && len(entry.ImageValues) == 0 {
		return nil, err
	}
	for _, name := range entry.ImageValues {
		text, err := releasefile.ReadFile(b.path(name), releasefile.MaxSize)
		if err != nil {
			return nil, fmt.Errorf("imageValues: %w", err)
		}
		values, err := chartpack.LoadValues(text)
		if err != nil {
			return nil, fmt.Errorf("imageValues %s: %w", name, err)
		}
		more, err := b.imagesWith(c, entry, values)
		if err != nil {
			return nil, fmt.Errorf("with imageValues %s: %w", name, err)
		}
		refs = append(refs, more...)
	}
	slices.Sort(refs)
	return slices.Compact(refs), nil
}

// imagesWith renders both an installation and an upgrade, as some hooks exist in only one of them.
func (b *builder) imagesWith(c *chart.Chart, entry releasefile.Service, values map[string]any) ([]string, error) {
	var refs []string
	for _, upgrade := range []bool{false, true} {
		manifests, err := render.Manifests(c, render.Options{Name: entry.Name, Namespace: entry.Namespace, KubeVersion: b.kubeVersion, Values: values, Upgrade: upgrade})
		if err != nil {
			return nil, err
		}
		found, err := images.Find(manifests)
		if err != nil {
			return nil, err
		}
		refs = append(refs, found...)
	}
	return refs, nil
}
