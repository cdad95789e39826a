package bundle

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// readRelease decodes a release. Unless tag is empty, the release must be the one that it names.
func readRelease(ctx context.Context, blobs stored.Blobs, manifest oci.Blob, tag string) (*Release, error) {
	data, err := stored.File(ctx, blobs, manifest, names.ReleaseFile)
	if err != nil {
		return nil, err
	}
	var release Release
	// A field of a later format may have another type, which leaves the others to be read.
	if err := json.Unmarshal(data, &release); release.FormatVersion > bundleformat.Version {
		return nil, fmt.Errorf("it has format version %d, and this binary reads up to %d; use a newer stm, and first update the cluster to a release with a newer updater",
			release.FormatVersion, bundleformat.Version)
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", names.ReleaseFile, err)
	}
	if !isReleaseTag(release.Version) || tag != "" && release.Version != tag {
		return nil, registry.Errorf(ErrMismatch, "the tag holds release %.64s instead; remove the tag and load the right bundle", release.Version)
	}
	for _, artifact := range release.Artifacts {
		if err := artifact.validate(); err != nil {
			return nil, err
		}
	}
	return &release, nil
}

// verdict is the outcome of a search for a signature. A greater one is nearer to trust.
type verdict int

const (
	unsigned verdict = iota
	signedByOthers
	trusted
)

func (v verdict) err() error {
	switch v {
	case trusted:
		return nil
	case signedByOthers:
		return registry.Errorf(ErrUntrusted, "it is not signed by a trusted key; check where it came from, and that its publisher's key is among the trusted ones")
	default:
		return registry.Errorf(ErrUntrusted, "it is not signed; load it from a signed bundle, as most copying tools leave signatures behind")
	}
}

// judge looks through the layers of a signature manifest. A lost or damaged one must not hide a good one.
func judge(ctx context.Context, blobs stored.Blobs, layers []ocispec.Descriptor, subject digest.Digest, keys Keys) (verdict, error) {
	result := unsigned
	for _, layer := range layers {
		if !signature.Is(layer) {
			continue
		}
		blob, err := oci.ReadAll(ctx, layer, blobs(layer), signature.MaxSize)
		switch {
		case errors.Is(err, ErrNotFound), errors.Is(err, oci.ErrCorrupt):
			continue
		case err != nil:
			return result, err
		case signature.Verify(blob, subject, keys):
			return trusted, nil
		}
		result = signedByOthers
	}
	return result, nil
}

// Keys is a list of trusted public keys. A signature by any one of them is enough.
type Keys []crypto.PublicKey

// ParseKeys reads cosign public keys. Each PEM text may hold several.
func ParseKeys(pem ...[]byte) (Keys, error) {
	var keys Keys
	for _, text := range pem {
		parsed, err := signature.ParsePublicKeys(text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, parsed...)
	}
	return keys, nil
}
