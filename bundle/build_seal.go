package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/signature"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// charts lists the release's charts in the order of the stages.
func (r *Release) charts() []*Chart {
	var charts []*Chart
	if r.Updater != nil && r.Updater.Chart != nil {
		charts = append(charts, r.Updater.Chart)
	}
	if r.NodeConfig != nil {
		charts = append(charts, &r.NodeConfig.Chart)
	}
	for i := range r.Services {
		charts = append(charts, &r.Services[i].Chart)
	}
	return charts
}

func (r *Release) kubeadmImages() []Image {
	if r.Kubernetes == nil {
		return nil
	}
	return r.Kubernetes.Images
}

func artifactsOf(r *Release) []Artifact {
	var artifacts []Artifact
	for _, chart := range r.charts() {
		artifacts = append(artifacts, chart.Artifact)
	}
	for _, image := range slices.Concat(r.Images, r.kubeadmImages()) {
		artifacts = append(artifacts, image.Artifact)
	}
	if r.Kubernetes != nil {
		artifacts = slices.AppendSeq(artifacts, maps.Values(r.Kubernetes.Programs))
	}
	slices.SortFunc(artifacts, func(a, b Artifact) int { return cmp.Compare(a.name(), b.name()) })
	return slices.Compact(artifacts)
}

// seal stores and signs the release and the map, and returns the bundle's index.
func (b *builder) seal(release *Release, versions *versionmap.Map) ([]byte, error) {
	releaseEntries, err := b.addDocument(releasePath, release.Version, releaseFileName, release)
	if err != nil {
		return nil, err
	}
	mapEntries, err := b.addDocument(channelPath, mapTag(versions.Channel, versions.Revision), mapFileName, versions)
	if err != nil {
		return nil, err
	}
	entries := slices.Concat(releaseEntries, mapEntries)
	for _, a := range release.Artifacts {
		entries = append(entries, indexEntry(a.Path, cmp.Or(a.Tag, digestTag(a.Digest)), a.descriptor()))
	}
	return json.Marshal(ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: entries})
}

// addDocument returns the index entries of a document and of its signature.
func (b *builder) addDocument(path, tag, fileName string, value any) ([]ocispec.Descriptor, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(data) > maxDocumentSize {
		return nil, fmt.Errorf("%s would be over the limit of %d MiB", fileName, maxDocumentSize>>20)
	}
	// Uncompressed, a map keeps its digest when a later stm, with a better compressor, packs it again.
	var packed bytes.Buffer
	layer, err := oci.WriteLayer(&packed, oci.Header(fileName, 0o644, int64(len(data))), bytes.NewReader(data), gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	manifest, config, err := oci.NewImage(oci.NoPlatform(), layer)
	if err != nil {
		return nil, err
	}
	signed, err := signature.Sign(b.Key, path, manifest.Digest)
	if err != nil {
		return nil, err
	}
	signatures, signaturesConfig, err := signature.NewManifest(signed.Descriptor)
	if err != nil {
		return nil, err
	}
	b.addBlobs(oci.Blob{Descriptor: layer.Descriptor, Data: packed.Bytes()}, config, manifest, signed, signaturesConfig, signatures)
	return []ocispec.Descriptor{
		indexEntry(path, tag, manifest.Descriptor),
		indexEntry(path, signature.Tag(manifest.Digest), signatures.Descriptor),
	}, nil
}
