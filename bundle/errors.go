package bundle

import (
	"errors"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// The kinds of failure, for errors.Is. The errors that match them have messages fit for a user.
var (
	// ErrUnreachable means a network failure, a timeout or a server error.
	ErrUnreachable = registry.ErrUnreachable
	// ErrTLS means that the certificate is not trusted, or that only one side speaks TLS.
	ErrTLS = registry.ErrTLS
	// ErrUnauthorized means that credentials are missing or were refused.
	ErrUnauthorized = registry.ErrUnauthorized
	// ErrNotFound means that there is no such release, or no map for the channel.
	ErrNotFound = registry.ErrNotFound
	// ErrUntrusted means that no trusted key has signed a release or a map.
	ErrUntrusted = errors.New("signature not trusted")
	// ErrMismatch means that signed content is not what its tag says.
	ErrMismatch = stored.ErrMismatch
	// ErrIncomplete means that something a release or a map needs is missing or damaged.
	ErrIncomplete = stored.ErrIncomplete
)
