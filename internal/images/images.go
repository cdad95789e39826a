// Package images finds container image references in Kubernetes manifests and replaces them.
package images

import (
	_ "crypto/sha256" // References with a digest parse only if its algorithm is linked in.
	"fmt"
	"slices"

	"github.com/distribution/reference"
)

// Normalize writes a reference in full, as a container runtime reads it:
// "nginx" becomes "docker.io/library/nginx:latest".
func Normalize(ref string) (string, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return "", fmt.Errorf("%q is not an image reference: %w", ref, err)
	}
	return reference.TagNameOnly(named).String(), nil
}

// pinned reports whether text is a reference that spells out a tag or a digest. A bare word is
// also a valid reference, but outside a container's image field it is far more likely something else.
func pinned(text string) bool {
	named, err := reference.ParseNormalizedNamed(text)
	return err == nil && !reference.IsNameOnly(named)
}

// Find returns the images that a YAML stream uses, normalised, sorted and without repeats.
func Find(manifests []byte) ([]string, error) {
	places, err := locate(manifests)
	if err != nil {
		return nil, err
	}
	var refs []string
	for _, p := range places {
		if p.passed {
			continue
		}
		ref, err := Normalize(p.ref)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.object, err)
		}
		refs = append(refs, ref)
	}
	slices.Sort(refs)
	return slices.Compact(refs), nil
}
