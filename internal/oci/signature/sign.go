package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

const (
	simpleSigningType   = "application/vnd.dev.cosign.simplesigning.v1+json"
	simpleSigningClaim  = "cosign container image signature"
	signatureAnnotation = "dev.cosignproject.cosign/signature"
)

// simpleSigning is the payload that a signature under a ".sig" tag covers.
type simpleSigning struct {
	Critical struct {
		Identity struct {
			Reference string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest digest.Digest `json:"docker-manifest-digest"`
		} `json:"image"`
		Type string `json:"type"`
	} `json:"critical"`
	Optional *struct{} `json:"optional"`
}

// Sign returns one layer of a signature manifest. With a local key, the same input gives the same bytes.
func Sign(key crypto.Signer, repository string, subject digest.Digest) (oci.Blob, error) {
	if key == nil || !supported(key.Public()) {
		return oci.Blob{}, errKeyType
	}
	var claim simpleSigning
	claim.Critical.Identity.Reference = repository
	claim.Critical.Image.Digest = subject
	claim.Critical.Type = simpleSigningClaim
	layer, err := oci.NewJSON(simpleSigningType, claim)
	if err != nil {
		return oci.Blob{}, err
	}
	random := rand.Reader
	if _, local := key.(*ecdsa.PrivateKey); local {
		random = nil // This selects RFC 6979.
	}
	hash := sha256.Sum256(layer.Data)
	signature, err := key.Sign(random, hash[:], crypto.SHA256)
	if err != nil {
		return oci.Blob{}, fmt.Errorf("sign %s: %w", subject, err)
	}
	layer.Annotations = map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(signature)}
	return layer, nil
}

// Same reports whether two layers hold the same signature. Signatures by different keys share a digest.
func Same(a, b ocispec.Descriptor) bool {
	return a.Digest == b.Digest && a.Annotations[signatureAnnotation] == b.Annotations[signatureAnnotation]
}

// NewManifest makes the manifest that holds signatures, and its configuration.
func NewManifest(signatures ...ocispec.Descriptor) (manifest, config oci.Blob, err error) {
	var layers []oci.Layer
	for _, layer := range signatures {
		layers = append(layers, oci.Layer{Descriptor: layer, DiffID: layer.Digest})
	}
	return oci.NewImage(oci.NoPlatform(), layers...)
}
