package bundle

import (
	"crypto"

	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
)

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
