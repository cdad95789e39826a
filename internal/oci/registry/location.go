// Package registry talks to OCI registries. It hides their differences, repeats requests that
// may succeed later, and turns failures into messages that name a cause and a remedy.
package registry

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"oras.land/oras-go/v2/registry"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

// Location is a registry and a prefix for the repositories in it.
type Location struct {
	Host, Prefix string
}

// ParseLocation reads "host[:port][/prefix]". It tolerates a scheme and a final slash.
func ParseLocation(text string) (Location, error) {
	rest := strings.TrimSpace(text)
	for _, scheme := range []string{"https://", "http://", "oci://"} {
		rest = strings.TrimPrefix(rest, scheme)
	}
	if strings.Contains(rest, "@") {
		// The text is left out, as it may hold a password.
		return Location{}, errors.New("a registry location holds neither credentials nor a digest; write it as registry.example.com/platform")
	}
	host, prefix, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	ref := registry.Reference{Registry: host, Repository: prefix}
	if ref.ValidateRegistry() != nil || prefix != "" && ref.ValidateRepository() != nil {
		return Location{}, fmt.Errorf("%q is not a registry location; write a host and a lower-case path with no tag, as in registry.example.com/platform", redact.Address(text))
	}
	return Location{Host: host, Prefix: prefix}, nil
}

func (l Location) String() string { return path.Join(l.Host, l.Prefix) }

// Loopback reports whether the registry is on this machine.
func (l Location) Loopback() bool {
	name := (&url.URL{Host: l.Host}).Hostname()
	address, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && address.IsLoopback()
}

// ValidPath reports whether text can name a repository.
func ValidPath(text string) bool {
	return registry.Reference{Repository: text}.ValidateRepository() == nil
}

// ValidTag reports whether text can be a tag.
func ValidTag(text string) bool {
	return registry.Reference{Reference: text}.ValidateReferenceAsTag() == nil
}
