package mirror

import (
	"cmp"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// place is a manifest or a blob in one repository.
type place struct {
	path   string
	digest digest.Digest
}

func (p place) String() string { return p.path + "@" + p.digest.String() }

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.digest, b.digest))
}

func placeOf(a bundle.Artifact) place { return place{a.Path, a.Digest} }

// manifest is what a registry has at a place.
type manifest struct {
	blob  oci.Blob
	links oci.Links
	// attached holds its signatures, attestations and referrers, and the list of those referrers.
	attached []place
	// fault says why it could not be read.
	fault error
}

// graph holds manifests, and all that they lead to.
type graph map[place]manifest

func (g graph) children(p place) []place {
	var children []place
	for _, child := range g[p].links.Manifests {
		children = append(children, place{p.path, child.Digest})
	}
	return children
}

// dependents are the manifests that exist for the sake of this one.
func (g graph) dependents(p place) []place { return append(g.children(p), g[p].attached...) }

// reach returns the roots and all that next leads to from them, each once.
func reach(next func(place) []place, roots ...place) []place {
	var found []place
	seen := map[place]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !seen[p] {
			seen[p], found, queue = true, append(found, p), append(queue, next(p)...)
		}
	}
	return found
}
