package bundle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// plan is all that a set of bundles needs in a registry, with each thing listed once.
type plan struct {
	// blobs has the largest first, so that no long upload is left to run alone at the end.
	blobs []*plannedBlob
	// levels[h] holds the manifests of height h. A registry refuses an index before its children.
	levels    [][]*plannedManifest
	documents []*plannedDocument

	blobsByDigest   map[digest.Digest]*plannedBlob
	manifestsByName map[string]*plannedManifest
}

type plannedBlob struct {
	ocispec.Descriptor
	// holders are the bundles that have the blob, and paths the repositories that need it.
	holders []*Bundle
	paths   []string
}

type plannedManifest struct {
	node
	tags []ownTag
}

// ownTag is the tag by which people and Helm know an artifact.
type ownTag struct {
	name string
	// forKubeadm marks a tag that an update depends on.
	forKubeadm bool
	// lostTo is the other content that has the tag, if an earlier release in the same load wants it too.
	lostTo digest.Digest
}

type plannedDocument struct {
	document
	source string
	// signed holds the signature manifest of each bundle that has the document.
	signed []node
}

func newPlan(bundles []*Bundle) (*plan, error) {
	p := &plan{blobsByDigest: map[digest.Digest]*plannedBlob{}, manifestsByName: map[string]*plannedManifest{}}
	for _, b := range bundles {
		for _, n := range b.nodes {
			p.addBlobs(b, n)
			p.addManifest(n)
		}
		for _, d := range b.documents {
			p.addBlobs(b, d.node)
			p.addBlobs(b, d.signatures)
			if err := p.addDocument(b, d); err != nil {
				return nil, err
			}
		}
	}
	p.addOwnTags()
	slices.SortStableFunc(p.blobs, func(a, b *plannedBlob) int { return cmp.Compare(b.Size, a.Size) })
	return p, nil
}

func (p *plan) addBlobs(b *Bundle, n node) {
	for _, descriptor := range n.links.Blobs() {
		blob := p.blobsByDigest[descriptor.Digest]
		if blob == nil {
			blob = &plannedBlob{Descriptor: descriptor}
			p.blobsByDigest[blob.Digest], p.blobs = blob, append(p.blobs, blob)
		}
		if !slices.Contains(blob.holders, b) {
			blob.holders = append(blob.holders, b)
		}
		if !slices.Contains(blob.paths, n.path) {
			blob.paths = append(blob.paths, n.path)
		}
	}
}

func (p *plan) addManifest(n node) {
	name := Artifact{Path: n.path, Digest: n.manifest.Digest}.name()
	if p.manifestsByName[name] != nil {
		return
	}
	for len(p.levels) <= n.height {
		p.levels = append(p.levels, nil)
	}
	p.manifestsByName[name] = &plannedManifest{node: n}
	p.levels[n.height] = append(p.levels[n.height], p.manifestsByName[name])
}

func (p *plan) addDocument(b *Bundle, d document) error {
	i := slices.IndexFunc(p.documents, func(other *plannedDocument) bool { return other.path == d.path && other.tag == d.tag })
	switch {
	case i < 0:
		p.documents = append(p.documents, &plannedDocument{document: d, source: b.name, signed: []node{d.signatures}})
	case p.documents[i].manifest.Digest == d.manifest.Digest:
		p.documents[i].signed = append(p.documents[i].signed, d.signatures)
	default:
		return fmt.Errorf("%s and %s both hold %s, with different content; load only one of them", p.documents[i].source, b.name, d)
	}
	return nil
}

func (p *plan) addOwnTags() {
	owners, seen := map[string]digest.Digest{}, map[Artifact]bool{}
	add := func(a Artifact, forKubeadm bool) {
		manifest := p.manifestsByName[Artifact{Path: a.Path, Digest: a.Digest}.name()]
		if a.Tag == "" || manifest == nil || seen[a] {
			return
		}
		seen[a] = true
		tag := ownTag{name: a.Tag, forKubeadm: forKubeadm}
		if owners[a.name()] = cmp.Or(owners[a.name()], a.Digest); owners[a.name()] != a.Digest {
			tag.lostTo = owners[a.name()]
		}
		manifest.tags = append(manifest.tags, tag)
	}
	for _, d := range p.documents {
		if d.release == nil {
			continue
		}
		for _, a := range d.release.Artifacts {
			add(a, slices.ContainsFunc(d.release.kubeadmImages(), func(image Image) bool { return image.Artifact == a }))
		}
	}
}
