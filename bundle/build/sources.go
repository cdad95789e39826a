package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// chartSource is a chart, with as much of its published form as there is. That form is kept
// unless values change the chart, so that its digest stays the one its author announced.
type chartSource struct {
	chart     *chart.Chart
	archive   []byte
	published *imagesource.Image
}

func (b *builder) readChart(ctx context.Context, location string) (chartSource, error) {
	if ref, ok := helmchart.ParseReference(location); ok {
		return b.repositoryChart(ctx, ref)
	}
	switch scheme, rest, isURL := strings.Cut(location, "://"); {
	case isURL && scheme == "oci" && redact.HasLogin(location):
		return chartSource{}, images.ErrLogin
	case isURL && scheme == "oci":
		return b.pullChart(ctx, rest)
	case isURL && scheme == "https":
		return b.downloadChart(ctx, location)
	case isURL:
		return chartSource{}, errors.New("give a folder, a .tgz, oci://HOST/PATH:VERSION, https://REPOSITORY/NAME:VERSION or the https:// URL of a .tgz")
	}
	if info, err := os.Stat(b.path(location)); err == nil && info.IsDir() {
		c, err := helmchart.ReadFolder(b.path(location))
		return chartSource{chart: c}, err
	}
	archive, err := safetext.ReadFile(b.path(location), bundleformat.MaxChartSize)
	if err != nil {
		return chartSource{}, redact.Error(err, location)
	}
	return unpackChart(archive)
}

func unpackChart(archive []byte) (chartSource, error) {
	c, err := helmchart.Unpack(archive)
	if err != nil {
		return chartSource{}, err
	}
	return chartSource{chart: c, archive: archive}, nil
}

func (b *builder) pullChart(ctx context.Context, ref string) (chartSource, error) {
	named, err := reference.ParseNormalizedNamed(strings.ReplaceAll(ref, "+", "_"))
	if err != nil || reference.IsNameOnly(named) {
		return chartSource{}, errors.New("write it with a version, as in oci://example.com/charts/ingress:4.1.0")
	}
	published, err := b.pull(ctx, named, named)
	if err != nil {
		return chartSource{}, err
	}
	links, err := oci.ParseLinks(published.Root)
	if err != nil {
		return chartSource{}, err
	}
	layer, err := bundleformat.ChartLayer(links)
	if err != nil {
		return chartSource{}, err
	}
	archive, err := oci.ReadAll(ctx, layer, published.Blob(layer), bundleformat.MaxChartSize)
	if err != nil {
		return chartSource{}, err
	}
	source, err := unpackChart(archive.Data)
	source.published = &published
	return source, err
}

func (b *builder) downloadChart(ctx context.Context, address string) (source chartSource, err error) {
	archive, err := b.download(ctx, helmchart.Login{}, address, bundleformat.MaxChartSize)
	if err == nil {
		source, err = unpackChart(archive)
	}
	if err != nil && !strings.Contains(address, ".tgz") {
		err = fmt.Errorf("%w; a chart in a Helm repository is written https://REPOSITORY/NAME:VERSION", err)
	}
	return source, err
}

// readImage finds the image ref where from says it is or, if from is empty, in its own registry.
func (b *builder) readImage(ctx context.Context, ref reference.Named, from string) (imagesource.Image, error) {
	from = strings.TrimPrefix(strings.TrimPrefix(from, "docker://"), "oci://")
	switch kind, rest, _ := strings.Cut(from, ":"); {
	case from == "":
		if a, asked := b.answers[ref.String()]; asked && a.err == nil {
			return a.image, nil
		}
		return b.pull(ctx, ref, ref)
	case kind == "oci":
		dir, tag := imagesource.CutLayout(rest)
		return imagesource.FromLayout(ctx, b.path(dir), tag)
	case kind == "docker-archive":
		return imagesource.FromDockerArchive(b.path(rest), ref.String())
	}
	other, err := reference.ParseNormalizedNamed(from)
	if err != nil || !strings.Contains(from, "/") {
		return imagesource.Image{}, errors.New("write from as oci:DIR[:TAG], docker-archive:FILE or HOST/PATH[:TAG]")
	}
	if reference.IsNameOnly(other) {
		return b.pull(ctx, other, ref)
	}
	return b.pull(ctx, other, other)
}

// pull finds, in a repository, the image with the digest or else the tag of version.
func (b *builder) pull(ctx context.Context, repository, version reference.Named) (imagesource.Image, error) {
	client, err := b.client(ctx, reference.Domain(repository))
	if err != nil {
		return imagesource.Image{}, err
	}
	name := images.TagOf(version)
	if pinned, ok := version.(reference.Digested); ok {
		name = pinned.Digest().String()
	}
	image, err := imagesource.FromRegistry(ctx, client, reference.Path(repository), name)
	remote := image.Blob
	image.Blob = func(blob ocispec.Descriptor) oci.Content { return b.cache.Content(blob, remote(blob)) }
	return image, err
}

func (b *builder) client(ctx context.Context, host string) (*registry.Client, error) {
	b.mu.Lock()
	connect, known := b.clients[host]
	if !known {
		connect = sync.OnceValues(func() (*registry.Client, error) {
			var source bundle.Registry
			if b.Source != nil {
				source = b.Source(ctx, host)
			}
			source.Location = host
			return registry.New(registry.Options(source), registry.LongRetry)
		})
		b.clients[host] = connect
	}
	b.mu.Unlock()
	return connect()
}
