// Package images finds container image references in Kubernetes manifests and replaces them.
// One scanner serves both: it reads every string, and judges each reference by its shape and by the key above it.
package images

import (
	"cmp"
	_ "crypto/sha256" // References with a digest parse only if its algorithm is linked in.
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

// ErrLogin is about a reference into a registry that was written with a login.
var ErrLogin = errors.New("leave the login out, as that for a registry comes from docker login")

// Normalize writes a reference in full, as a container runtime reads it:
// "nginx" becomes "docker.io/library/nginx:latest".
func Normalize(ref string) (string, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		if redact.HasLogin(ref) {
			err = ErrLogin // The parser can quote a part of the password.
		}
		return "", fmt.Errorf("%q is not an image reference: %w", redact.Address(ref), err)
	}
	return reference.TagNameOnly(named).String(), nil
}

// Confidence says how much speaks for a string being an image.
type Confidence int

const (
	// lookAlike parses as a reference, as "cache:6379" does. It means an image only to those who hold one of that name.
	lookAlike Confidence = iota - 1
	// Possible has a host, a path and a tag, and nothing else in its favour.
	Possible
	// Likely stands under a key that says "image", has a digest, or is on a host that is known to be a registry.
	Likely
	// Certain is the image of a container or an image volume, or the tagged "image" of a custom resource.
	Certain
)

// Finding is an image, or what may be one.
type Finding struct {
	// Ref is normalised. It lacks a tag where the manifests give none and a runtime would not read it as it stands.
	Ref        string
	Confidence Confidence
	// Where reads like "Deployment operator: argument --engine-image", with the most telling first. It holds no value.
	Where []string
	// Blocker says why no registry can be asked about it, if that is so.
	Blocker string
	// Plain is true if each place is Certain, or the whole value of a container's variable or --flag=VALUE.
	Plain bool
}

// Scan returns the images that a YAML stream uses or may use, sorted by reference.
func Scan(manifests []byte) ([]Finding, error) {
	s, err := scan(manifests)
	if err != nil {
		return nil, err
	}
	if s.malformed != nil {
		return nil, s.malformed
	}
	slices.SortStableFunc(s.mentions, func(a, b mention) int { return cmp.Compare(b.confidence, a.confidence) })
	found, seen := map[string]Finding{}, map[[2]string]bool{}
	for _, m := range s.mentions {
		ref := m.ref.String()
		f, known := found[ref]
		if !known && m.confidence == lookAlike {
			continue
		} else if !known {
			f = Finding{Ref: ref, Confidence: m.confidence, Blocker: m.blocker(), Plain: true}
		}
		if !seen[[2]string{ref, m.where}] {
			seen[[2]string{ref, m.where}], f.Where = true, append(f.Where, m.where)
		}
		f.Plain = f.Plain && m.plain
		found[ref] = f
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Finding) int { return cmp.Compare(a.Ref, b.Ref) }), nil
}

// Among returns those of some normalised references that a YAML stream names in any way, be it only by their repository.
func Among(manifests []byte, refs []string) ([]string, error) {
	s, err := scan(manifests)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, m := range s.mentions {
		named[m.ref.String()] = true
	}
	return slices.DeleteFunc(slices.Clone(refs), func(ref string) bool { return !named[ref] && !named[Repository(ref)] }), nil
}

// Repository returns a normalised reference without its tag and digest.
func Repository(ref string) string {
	named, err := reference.ParseNamed(ref)
	if err != nil {
		return ref
	}
	return named.Name()
}
