package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// MaxSize bounds a layer that holds a signature.
const MaxSize = 1 << 20

const (
	sigstoreBundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"
	inTotoType         = "application/vnd.in-toto+json"
	// signPredicate tells a signature from an attestation, such as a scan report, by the same key.
	signPredicate = "https://sigstore.dev/cosign/sign/v1"
)

// Is reports whether a layer is of a type that holds a signature.
func Is(layer ocispec.Descriptor) bool {
	return (layer.MediaType == simpleSigningType || layer.MediaType == sigstoreBundleType) && layer.Size <= MaxSize
}

// Verify reports whether the layer holds a signature of subject by one of the keys.
func Verify(layer oci.Blob, subject digest.Digest, keys []crypto.PublicKey) bool {
	switch layer.MediaType {
	case simpleSigningType:
		return verifySimpleSigning(layer, subject, keys)
	case sigstoreBundleType:
		return verifySigstoreBundle(layer.Data, subject, keys)
	}
	return false
}

func verifySimpleSigning(layer oci.Blob, subject digest.Digest, keys []crypto.PublicKey) bool {
	signature, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
	var claim simpleSigning
	return err == nil && signedByAny(keys, layer.Data, signature) &&
		json.Unmarshal(layer.Data, &claim) == nil &&
		claim.Critical.Type == simpleSigningClaim && claim.Critical.Image.Digest == subject
}

func verifySigstoreBundle(data []byte, subject digest.Digest, keys []crypto.PublicKey) bool {
	var bundle struct {
		Envelope struct {
			Payload     []byte `json:"payload"`
			PayloadType string `json:"payloadType"`
			Signatures  []struct {
				Sig []byte `json:"sig"`
			} `json:"signatures"`
		} `json:"dsseEnvelope"`
	}
	if json.Unmarshal(data, &bundle) != nil || bundle.Envelope.PayloadType != inTotoType {
		return false
	}
	payload := bundle.Envelope.Payload
	signed := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(inTotoType), inTotoType, len(payload), payload)
	for _, signature := range bundle.Envelope.Signatures {
		if signedByAny(keys, signed, signature.Sig) {
			return statesSignatureOf(payload, subject)
		}
	}
	return false
}

func statesSignatureOf(payload []byte, subject digest.Digest) bool {
	var statement struct {
		PredicateType string `json:"predicateType"`
		Subject       []struct {
			Digest map[digest.Algorithm]string `json:"digest"`
		} `json:"subject"`
	}
	if json.Unmarshal(payload, &statement) != nil || statement.PredicateType != signPredicate {
		return false
	}
	for _, named := range statement.Subject {
		if named.Digest[subject.Algorithm()] == subject.Encoded() {
			return true
		}
	}
	return false
}

func signedByAny(keys []crypto.PublicKey, message, signature []byte) bool {
	hash := sha256.Sum256(message)
	return slices.ContainsFunc(keys, func(key crypto.PublicKey) bool {
		public, ok := key.(*ecdsa.PublicKey)
		return ok && ecdsa.VerifyASN1(public, hash[:], signature)
	})
}
