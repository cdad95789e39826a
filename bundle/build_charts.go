package bundle

import (
	"context"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/shturval-updater/shturval-updater/internal/chartpack"
	"github.com/shturval-updater/shturval-updater/internal/images"
	"github.com/shturval-updater/shturval-updater/internal/names"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/redact"
	"github.com/shturval-updater/shturval-updater/internal/registry"
	"github.com/shturval-updater/shturval-updater/internal/releasefile"
	"github.com/shturval-updater/shturval-updater/internal/render"
	"github.com/shturval-updater/shturval-updater/internal/survey"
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
	if err := b.addServices(ctx, release); err != nil {
		return err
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
	c, err := b.updaterChart(ctx, entry.Chart)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", redact.Bare(entry.Chart), err)
	}
	if len(c.Images) != 1 {
		return nil, fmt.Errorf("chart %s must use exactly one image, the updater's own, and it uses %d %v", redact.Bare(entry.Chart), len(c.Images), c.Images)
	}
	updater.Chart = &c
	return updater, nil
}

// updaterChart takes no candidate, as an updater knows its successor's image by its being the only one.
func (b *builder) updaterChart(ctx context.Context, location string) (Chart, error) {
	c, unpacked, err := b.chart(ctx, releasefile.Service{Chart: location})
	if err != nil {
		return Chart{}, err
	}
	b.updaterVersion = unpacked.Metadata.AppVersion
	surveyed := &survey.Chart{Chart: unpacked, Options: render.Options{Name: updaterName, Namespace: updaterNamespace, KubeVersion: b.kubeVersion}}
	survey.Run([]*survey.Chart{surveyed}, b.file.APIVersions)
	for _, f := range surveyed.Images() {
		if f.Confidence == images.Certain {
			c.Images = append(c.Images, f.Ref)
		}
	}
	return c, surveyed.Err
}

// chart stores a chart, and leaves its images to be found.
func (b *builder) chart(ctx context.Context, entry releasefile.Service) (Chart, *chart.Chart, error) {
	source, err := b.readChart(ctx, entry.Chart)
	if err != nil {
		return Chart{}, nil, err
	}
	if source.archive == nil || len(entry.Values) > 0 {
		archive, err := chartpack.Pack(source.chart, entry.Values)
		if err != nil {
			return Chart{}, nil, err
		}
		// Images are looked for in the very archive that a cluster will get.
		if source, err = unpackChart(archive); err != nil {
			return Chart{}, nil, err
		}
	}
	if err := chartpack.CheckInstallable(source.chart); err != nil {
		return Chart{}, nil, err
	}
	c := Chart{Name: source.chart.Name(), Version: source.chart.Metadata.Version}
	manifest, err := b.storeChart(ctx, source)
	if err != nil {
		return Chart{}, nil, err
	}
	// A tag cannot hold "+", and Helm looks for "_" in its place.
	c.Artifact = newArtifact(names.ChartsPath+c.Name, strings.ReplaceAll(c.Version, "+", "_"), manifest.Descriptor)
	if !registry.ValidPath(c.Path) {
		return Chart{}, nil, fmt.Errorf("its name %q cannot be a repository; use lower-case letters, digits and dashes", c.Name)
	}
	return c, source.chart, nil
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
