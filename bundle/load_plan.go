package bundle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// plan is all that a set of bundles needs in a registry, with each thing listed once.
type plan struct {
	blobs []*plannedBlob
	// manifests has children before their index, as a registry refuses them the other way round.
	manifests []*plannedManifest
	documents []*plannedDocument
	// attached holds, by subject, the attachments of all bundles.
	attached map[place][]attachment
	// relay is a registry that has it all. What was downloaded is copied on from there, not downloaded again.
	relay atomic.Pointer[registry.Client]

	blobsByDigest    map[digest.Digest]*plannedBlob
	manifestsByPlace map[place]*plannedManifest
}

type plannedBlob struct {
	ocispec.Descriptor
	// holders are the bundles that have the blob. With none, delta is one that leaves it out.
	holders []*Bundle
	delta   *Bundle
	// unread holds those of the holders' files in which the blob has not been checked yet.
	unread []*Bundle
	needs  []need
	// image is the size of the largest image that has the blob.
	image int64
}

// need is a repository that needs a blob, and the image for which it does.
type need struct{ path, owner string }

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
}

// newPlan checks the signatures if there are keys.
func newPlan(ctx context.Context, bundles []*Bundle, keys Keys) (*plan, error) {
	p := &plan{attached: map[place][]attachment{}, blobsByDigest: map[digest.Digest]*plannedBlob{}, manifestsByPlace: map[place]*plannedManifest{}}
	for _, b := range bundles {
		if len(keys) > 0 {
			if err := b.checkSignatures(ctx, keys); err != nil {
				return nil, err
			}
		}
		for _, n := range b.everyNode() {
			p.addBlobs(b, n)
		}
		for _, n := range b.nodes {
			p.addManifest(n)
		}
		for _, a := range b.attachments {
			p.attached[place{a.path, a.subject}] = append(p.attached[place{a.path, a.subject}], a)
		}
		for _, d := range b.documents {
			if err := p.addDocument(b, d); err != nil {
				return nil, err
			}
		}
	}
	p.addOwnTags()
	return p, p.checkKubeadmTags()
}

func (p *plan) addBlobs(b *Bundle, n node) {
	size := totalSize(n.links.Blobs())
	for _, descriptor := range n.links.Blobs() {
		blob := p.blobsByDigest[descriptor.Digest]
		if blob == nil {
			blob = &plannedBlob{Descriptor: descriptor}
			p.blobsByDigest[blob.Digest], p.blobs = blob, append(p.blobs, blob)
		}
		if blob.image = max(blob.image, size); !b.holds(descriptor) {
			blob.delta = b
		} else if !slices.Contains(blob.holders, b) {
			if blob.holders = append(blob.holders, b); b.file != nil {
				blob.unread = append(blob.unread, b)
			}
		}
		if !slices.ContainsFunc(blob.needs, func(other need) bool { return other.path == n.path }) {
			blob.needs = append(blob.needs, need{n.path, n.owner})
		}
	}
}

func (p *plan) addManifest(n node) {
	if p.manifestsByPlace[n.place()] == nil {
		m := &plannedManifest{node: n}
		p.manifestsByPlace[n.place()], p.manifests = m, append(p.manifests, m)
	}
}

func (p *plan) addDocument(b *Bundle, d document) error {
	i := slices.IndexFunc(p.documents, func(other *plannedDocument) bool { return other.path == d.path && other.tag == d.tag })
	if i < 0 {
		p.documents = append(p.documents, &plannedDocument{document: d, source: b.name})
	} else if p.documents[i].manifest.Digest != d.manifest.Digest {
		return fmt.Errorf("%s and %s both hold %s, with different content; load only one of them", p.documents[i].source, b.name, d)
	}
	return nil
}

func (p *plan) addOwnTags() {
	owners, seen := map[string]digest.Digest{}, map[Artifact]bool{}
	add := func(a Artifact, forKubeadm bool) {
		manifest := p.manifestsByPlace[place{a.Path, a.Digest}]
		if a.Tag == "" || manifest == nil || seen[a] {
			return
		}
		seen[a] = true
		tag := ownTag{name: a.Tag, forKubeadm: forKubeadm}
		if owners[a.Reference()] = cmp.Or(owners[a.Reference()], a.Digest); owners[a.Reference()] != a.Digest {
			tag.lostTo = owners[a.Reference()]
		}
		manifest.tags = append(manifest.tags, tag)
	}
	// An update depends on these, so they have the first choice.
	for _, wanted := range p.kubeadmImages() {
		add(wanted.Artifact, true)
	}
	for _, d := range p.documents {
		if d.release == nil {
			continue
		}
		for _, a := range d.release.Artifacts {
			add(a, false)
		}
	}
}

// subjects lists the manifests that have signatures or referrers.
func (p *plan) subjects() (nodes []node) {
	for _, d := range p.documents {
		nodes = append(nodes, d.node)
	}
	for _, m := range p.manifests {
		nodes = append(nodes, m.node)
	}
	return slices.DeleteFunc(nodes, func(n node) bool { return len(p.attached[n.place()]) == 0 })
}

// repositories lists those that the plan writes to.
func (p *plan) repositories() (paths []string) {
	for _, m := range p.manifests {
		paths = append(paths, m.path)
	}
	for _, d := range p.documents {
		paths = append(paths, d.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
