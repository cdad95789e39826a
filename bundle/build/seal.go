package build

import (
	"bytes"
	"crypto"
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/gzip"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func addMap(c *bundleformat.Collection, key crypto.Signer, versions *versionmap.Map) error {
	return addDocument(c, key, names.ChannelPath, names.MapTag(versions.Channel, versions.Revision), names.MapFile, versions)
}

// addDocument stores and signs a release or a map.
func addDocument(c *bundleformat.Collection, key crypto.Signer, path, tag, fileName string, value any) error {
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
	c.AddBlobs(oci.Blob{Descriptor: layer.Descriptor, Data: packed.Bytes()}, config, manifest, signed, signaturesConfig, signatures)
	c.Name(path, tag, manifest.Descriptor)
	c.Name(path, names.SignatureTag(manifest.Digest), signatures.Descriptor)
	return nil
}
