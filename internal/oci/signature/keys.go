// Package signature makes and checks cosign's key-based signatures. It writes the form that lives
// under a ".sig" tag, and reads that and the Sigstore bundles of cosign 3. No transparency log is involved.
package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

const (
	publicKeyType  = "PUBLIC KEY"
	privateKeyType = "ENCRYPTED SIGSTORE PRIVATE KEY"
	// olderPrivateKeyType was written by cosign 1.
	olderPrivateKeyType = "ENCRYPTED COSIGN PRIVATE KEY"
)

var errKeyType = errors.New("the key is not ECDSA P-256; make one with stm key generate or cosign generate-key-pair")

// GenerateKey makes a key pair in cosign's format.
func GenerateKey(password []byte) (privatePEM, publicPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	sealed, err := encrypted.Encrypt(private, password)
	if err != nil {
		return nil, nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: privateKeyType, Bytes: sealed}), pem.EncodeToMemory(&pem.Block{Type: publicKeyType, Bytes: public}), nil
}

// ParsePrivateKey opens a key file of cosign. It asks for the password only if the text is one.
func ParsePrivateKey(text []byte, password func() ([]byte, error)) (crypto.Signer, error) {
	block, _ := pem.Decode(safetext.WithoutBOM(text))
	switch {
	case block != nil && block.Type == publicKeyType:
		return nil, errors.New("this is a public key; signing needs the private one, usually cosign.key")
	case block == nil || block.Type != privateKeyType && block.Type != olderPrivateKeyType:
		return nil, errors.New("this is not a cosign private key; make one with stm key generate")
	}
	secret, err := password()
	if err != nil {
		return nil, err
	}
	der, err := encrypted.Decrypt(block.Bytes, secret)
	if err != nil {
		return nil, errors.New("the password is wrong, or the key is damaged")
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, fmt.Errorf("read private key: %w", err)
	}
	signer, ok := key.(crypto.Signer)
	if !ok || !supported(signer.Public()) {
		return nil, errKeyType
	}
	return signer, nil
}

// ParsePublicKeys reads one or more PEM public keys.
func ParsePublicKeys(text []byte) ([]crypto.PublicKey, error) {
	var keys []crypto.PublicKey
	for block, rest := pem.Decode(safetext.WithoutBOM(text)); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, errors.New("this is a private key; keep it secret and give the public one, usually cosign.pub")
		}
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d (%.40s) is not a public key", len(keys)+1, block.Type)
		}
		if !supported(key) {
			return nil, errKeyType
		}
		keys = append(keys, key)
	}
	// pem.Decode passes over a damaged block in silence.
	if len(keys) == 0 || len(keys) != bytes.Count(text, []byte("-----BEGIN")) {
		return nil, errors.New("a public key is missing or damaged; each runs from -----BEGIN PUBLIC KEY----- to -----END PUBLIC KEY-----, unindented")
	}
	return keys, nil
}

func supported(key crypto.PublicKey) bool {
	public, ok := key.(*ecdsa.PublicKey)
	return ok && public.Curve == elliptic.P256()
}
