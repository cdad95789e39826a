package build

import (
	"context"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/chartimages"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// The Helm release as which the updater's chart is rendered.
const (
	updaterName      = "shturval-update"
	updaterNamespace = "shturval-update-system"
)

func (b *builder) addCharts(ctx context.Context, release *bundle.Release) error {
	bundleformat.StartMeter(b.OnProgress, "Reading charts", 0)
	var err error
	if release.Updater, err = b.updater(ctx); err != nil {
		return fmt.Errorf("updater: %w", err)
	}
	if err := b.addServices(ctx, release); err != nil {
		return err
	}
	// Two services can use one chart with different values. The first keeps the tag.
	owners := map[string]digest.Digest{}
	for _, c := range release.Charts() {
		if owner, taken := owners[c.Reference()]; taken && owner != c.Digest {
			c.Tag = ""
		}
		owners[c.Reference()] = c.Digest
	}
	return nil
}

func (b *builder) updater(ctx context.Context) (*bundle.Updater, error) {
	entry := b.file.Updater
	if entry == nil {
		return nil, nil
	}
	updater := &bundle.Updater{MinVersion: string(entry.MinVersion)}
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
func (b *builder) updaterChart(ctx context.Context, location string) (bundle.Chart, error) {
	c, unpacked, err := b.chart(ctx, releasefile.Service{Chart: location})
	if err != nil {
		return bundle.Chart{}, err
	}
	b.updaterVersion = unpacked.Metadata.AppVersion
	scanned := &chartimages.Chart{Chart: unpacked, Options: helmchart.RenderOptions{Name: updaterName, Namespace: updaterNamespace, KubeVersion: b.kubeVersion}}
	if err := rendering(ctx, func() { chartimages.Run([]*chartimages.Chart{scanned}, b.file.APIVersions) }); err != nil {
		return c, err
	}
	for _, f := range scanned.Images() {
		if f.Confidence == images.Certain {
			c.Images = append(c.Images, f.Ref)
		}
	}
	return c, scanned.Err
}

// chart stores a chart, and leaves its images to be found.
func (b *builder) chart(ctx context.Context, entry releasefile.Service) (bundle.Chart, *chart.Chart, error) {
	source, err := b.readChart(ctx, entry.Chart)
	if err != nil {
		return bundle.Chart{}, nil, err
	}
	if source.archive == nil || len(entry.Values) > 0 {
		archive, err := helmchart.Pack(source.chart, entry.Values)
		if err != nil {
			return bundle.Chart{}, nil, err
		}
		// Images are looked for in the very archive that a cluster will get.
		if source, err = unpackChart(archive); err != nil {
			return bundle.Chart{}, nil, err
		}
	}
	if err := helmchart.CheckInstallable(source.chart); err != nil {
		return bundle.Chart{}, nil, err
	}
	c := bundle.Chart{Name: source.chart.Name(), Version: source.chart.Metadata.Version}
	manifest, err := b.storeChart(ctx, source)
	if err != nil {
		return bundle.Chart{}, nil, err
	}
	// A tag cannot hold "+", and Helm looks for "_" in its place.
	c.Artifact = newArtifact(names.ChartsPath+c.Name, strings.ReplaceAll(c.Version, "+", "_"), manifest.Descriptor)
	if !registry.ValidPath(c.Path) {
		return bundle.Chart{}, nil, fmt.Errorf("its name %q cannot be a repository; use lower-case letters, digits and dashes", c.Name)
	}
	return c, source.chart, nil
}

func (b *builder) storeChart(ctx context.Context, source chartSource) (oci.Blob, error) {
	if source.published != nil {
		return source.published.Root, source.published.Walk(ctx, b.Visitor(names.ChartsPath+source.chart.Name(), b.Add))
	}
	config, err := oci.NewJSON(bundleformat.ChartConfigType, source.chart.Metadata)
	if err != nil {
		return oci.Blob{}, err
	}
	layer := oci.NewBlob(bundleformat.ChartContentType, source.archive)
	manifest, err := oci.NewManifest(config.Descriptor, layer.Descriptor)
	b.AddBlobs(config, layer, manifest)
	return manifest, err
}

// rendering returns once ctx ends, though a template may go on.
func rendering(ctx context.Context, render func()) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		render()
	}()
	select {
	case <-done:
		return helmchart.Runaway()
	case <-ctx.Done():
		return ctx.Err()
	}
}
