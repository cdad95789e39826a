package mirror

import (
	"slices"

	"github.com/opencontainers/go-digest"
)

// schedule orders the deletions so that a kill at any point is harmless. The signatures go first,
// after which no cluster accepts the releases. The releases go last, as only they say what is left to delete.
func (p *prunePlanner) schedule() {
	var documents, signatures, content []place
	for _, r := range p.going {
		if r.at.digest == "" {
			p.note("the tag %s:%s leads to no manifest, so it cannot be deleted by digest; clusters ignore it", r.at.path, r.version)
			continue
		}
		p.noteDistrust(r)
		p.plan.Releases, documents = append(p.plan.Releases, r.version), append(documents, r.at)
		signatures = append(signatures, p.graph.dependents(r.at)...)
		content = append(content, r.roots()[1:]...)
	}
	for _, r := range p.staying {
		p.plan.Remaining = append(p.plan.Remaining, r.version)
	}
	slices.SortFunc(p.plan.Remaining, compareVersions)
	for _, m := range p.oldMaps {
		if !p.kept.Has(m.at) {
			p.plan.Maps = append(p.plan.Maps, m.tag)
		}
		if !p.kept.Has(m.at) && slices.Contains(p.trustedInForce, m.tag) {
			p.note("version map %s is in force and signed by one of the keys; without it, releases that it has withdrawn may be offered again, and clusters that have seen it refuse an older map", m.tag)
		}
	}
	scheduled := map[place]bool{}
	p.addPhase("the signatures of the releases", signatures, scheduled)
	p.addPhase("their images, charts and binaries", content, scheduled)
	p.addPhase("the releases", documents, scheduled)
	p.addPhase("the version maps", p.mapRoots(), scheduled)
	p.plan.Bytes = p.freedBytes()
}

func (p *prunePlanner) addPhase(what string, roots []place, scheduled map[place]bool) {
	ph := phase{what: what, listed: map[place]bool{}}
	heights := map[place]int{}
	for _, at := range reach(p.graph.dependents, roots...) {
		if p.kept.Has(at) || scheduled[at] || !p.present(at) {
			continue
		}
		scheduled[at] = true
		for _, child := range p.graph.children(at) {
			ph.listed[child] = true
		}
		height := p.graph.height(at, heights)
		for len(ph.waves) <= height {
			ph.waves = append(ph.waves, nil)
		}
		ph.waves[height] = append(ph.waves[height], at)
	}
	for _, at := range slices.Concat(ph.waves...) {
		p.plan.Manifests = append(p.plan.Manifests, Deletion{Path: at.path, Digest: at.digest, Tags: p.tags[at]})
	}
	p.plan.phases = append(p.plan.phases, ph)
}

// height is the length of the longest chain of dependents.
func (g graph) height(at place, known map[place]int) int {
	if height, found := known[at]; found {
		return height
	}
	known[at] = 0 // Tags, unlike digests, can form a circle.
	height := 0
	for _, dependent := range g.dependents(at) {
		height = max(height, g.height(dependent, known)+1)
	}
	known[at] = height
	return height
}

// freedBytes counts by digest alone, as a registry stores a blob once for all of its repositories.
func (p *prunePlanner) freedBytes() (bytes int64) {
	sizes, deleted := map[digest.Digest]int64{}, map[place]bool{}
	for _, d := range p.plan.Manifests {
		at := place{d.Path, d.Digest}
		deleted[at], sizes[at.digest] = true, p.graph[at].blob.Size
		for _, blob := range p.graph[at].links.Blobs() {
			sizes[blob.Digest] = blob.Size
		}
	}
	for at, m := range p.graph {
		if deleted[at] || !p.present(at) {
			continue
		}
		delete(sizes, at.digest)
		for _, blob := range m.links.Blobs() {
			delete(sizes, blob.Digest)
		}
	}
	for _, size := range sizes {
		bytes += size
	}
	return bytes
}
