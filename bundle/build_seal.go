package bundle

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/shturval-updater/shturval-updater/internal/names"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/signature"
	"github.com/shturval-updater/shturval-updater/internal/stored"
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
		artifacts = slices.AppendSeq(append(artifacts, r.Kubernetes.Host.artifacts()...), maps.Values(r.Kubernetes.Programs))
	}
	slices.SortFunc(artifacts, func(a, b Artifact) int { return cmp.Compare(a.name(), b.name()) })
	return slices.Compact(artifacts)
}

func (c *collection) addMap(key crypto.Signer, versions *versionmap.Map) error {
	return c.addDocument(key, names.ChannelPath, names.MapTag(versions.Channel, versions.Revision), names.MapFile, versions)
}

// addDocument stores and signs a release or a map.
func (c *collection) addDocument(key crypto.Signer, path, tag, fileName string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if len(data) > stored.MaxSize {
		return fmt.Errorf("%s would be over the limit of %d MiB", fileName, stored.MaxSize>>20)
	}
	// Uncompressed, a map keeps its digest when a later stm, with a better compressor, packs it again.
	var packed bytes.Buffer
	layer, err := oci.WriteLayer(&packed, oci.Header(fileName, 0o644, int64(len(data))), bytes.NewReader(data), gzip.NoCompression)
	if err != nil {
		return err
	}
	manifest, config, err := oci.NewImage(oci.NoPlatform(), layer)
	if err != nil {
		return err
	}
	signed, err := signature.Sign(key, path, manifest.Digest)
	if err != nil {
		return err
	}
	signatures, signaturesConfig, err := signature.NewManifest(signed.Descriptor)
	if err != nil {
		return err
	}
	c.addBlobs(oci.Blob{Descriptor: layer.Descriptor, Data: packed.Bytes()}, config, manifest, signed, signaturesConfig, signatures)
	c.name(path, tag, manifest.Descriptor)
	c.name(path, names.SignatureTag(manifest.Digest), signatures.Descriptor)
	return nil
}
