package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// maxIndexDepth bounds how deep indexes and referrers may be nested.
const maxIndexDepth = 8

// index is a bundle's index.json. Other tools ignore the property that they do not know.
type index struct {
	ocispec.Index
	Delta *delta `json:"dev.shturval.delta,omitempty"`
}

// delta names the release whose blobs a bundle leaves out.
type delta struct {
	Version string        `json:"version"`
	Digest  digest.Digest `json:"digest"`
	// Blobs gives, for each of those, a repository in which that release has it.
	Blobs map[digest.Digest]string `json:"blobs"`
}

// leavesOut returns that repository, or "".
func (d *delta) leavesOut(blob digest.Digest) string {
	if d == nil {
		return ""
	}
	return d.Blobs[blob]
}

func (d *delta) valid() bool {
	for _, repository := range d.Blobs {
		if !registry.ValidPath(repository) {
			return false
		}
	}
	return isReleaseTag(d.Version) && d.Digest.Validate() == nil
}

// indexReader follows a bundle's index to its documents, and those to their artifacts. The index is not
// signed, so it is asked only for what is attached to those. Its entries for artifacts are for other tools.
type indexReader struct {
	bundle  *Bundle
	entries map[string]ocispec.Descriptor
	// added holds the manifests that are in bundle.nodes.
	added map[place]node
	size  int64
}

// place is a manifest or a blob in one repository.
type place struct {
	path   string
	digest digest.Digest
}

func (n node) place() place { return place{n.path, n.manifest.Digest} }

// readIndex fills in the metadata, and makes sure that the bundle holds all that it names.
func (b *Bundle) readIndex(ctx context.Context) error {
	var parsed index
	if err := json.Unmarshal(b.index, &parsed); err != nil {
		return fmt.Errorf("read index.json: %w", err)
	}
	if b.delta = parsed.Delta; b.delta != nil && !b.delta.valid() {
		return errors.New("index.json does not say properly which release the delta builds on")
	}
	r := &indexReader{bundle: b, entries: map[string]ocispec.Descriptor{}, added: map[place]node{}}
	for _, entry := range parsed.Manifests {
		r.entries[entry.Annotations[ocispec.AnnotationRefName]] = entry
	}
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		repository, tag := path.Split(name)
		repository = strings.TrimSuffix(repository, "/")
		if !names.HoldsDocuments(repository) || strings.HasPrefix(tag, "sha256-") {
			continue
		}
		d := document{node: node{path: repository}, tag: tag}
		if err := r.readDocument(ctx, &d, r.entries[name]); err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
		b.documents = append(b.documents, d)
	}
	if len(b.documents) == 0 {
		return errors.New("it holds no release and no version map")
	}
	slices.SortStableFunc(b.documents, compareDocuments)
	return nil
}

// compareDocuments puts releases first, and those oldest first.
func compareDocuments(a, b document) int {
	va, errA := versionmap.ParseVersion(a.tag)
	vb, errB := versionmap.ParseVersion(b.tag)
	if errA != nil || errB != nil || a.release == nil || b.release == nil {
		return strings.Compare(b.path, a.path)
	}
	return va.Compare(vb)
}

func (r *indexReader) readDocument(ctx context.Context, d *document, entry ocispec.Descriptor) error {
	n, err := r.readNode(ctx, node{path: d.path, owner: d.String()}, entry)
	if err != nil {
		return err
	}
	d.node = n
	if d.signatures, err = r.addAttachments(ctx, n, 0); err != nil {
		return err
	} else if len(d.signatures) == 0 || d.tag == "" {
		return errors.New("its signature or its tag is missing")
	}
	if d.path == names.ChannelPath {
		d.versions, err = stored.Map(ctx, r.bundle.content, d.manifest, d.tag)
		return err
	}
	if d.release, err = readRelease(ctx, r.bundle.content, d.manifest, d.tag); err != nil {
		return err
	}
	for _, artifact := range d.release.Artifacts {
		if _, err := r.addNode(ctx, node{path: artifact.Path, owner: artifact.Reference()}, artifact.descriptor(), 0); err != nil {
			return fmt.Errorf("%s: %w", artifact.Reference(), err)
		}
	}
	return nil
}

// readNode reads a manifest that has the path and the owner of parent.
func (r *indexReader) readNode(ctx context.Context, parent node, descriptor ocispec.Descriptor) (node, error) {
	n := node{path: parent.path, owner: parent.owner, attached: parent.attached}
	var err error
	if n.manifest, err = oci.ReadAll(ctx, descriptor, r.bundle.content(descriptor), oci.MaxManifestSize); err != nil {
		return n, err
	}
	if r.size += descriptor.Size; r.size > oci.MaxManifestsSize {
		return n, fmt.Errorf("the manifests are over the limit of %d MiB", oci.MaxManifestsSize>>20)
	}
	if n.links, err = oci.ParseLinks(n.manifest); err != nil {
		return n, err
	}
	for _, blob := range n.links.Blobs() {
		if !r.bundle.holds(blob) && r.bundle.delta.leavesOut(blob.Digest) == "" {
			return n, missingBlob(blob)
		}
	}
	return n, nil
}

func (r *indexReader) addNode(ctx context.Context, parent node, descriptor ocispec.Descriptor, depth int) (node, error) {
	if n, added := r.added[place{parent.path, descriptor.Digest}]; added {
		return n, nil
	}
	if depth > maxIndexDepth {
		return node{}, fmt.Errorf("its indexes or referrers are nested more than %d deep", maxIndexDepth)
	}
	n, err := r.readNode(ctx, parent, descriptor)
	if err != nil {
		return n, err
	}
	for _, child := range n.links.Manifests {
		if _, err := r.addNode(ctx, n, child, depth+1); err != nil {
			return n, err
		}
	}
	r.added[n.place()], r.bundle.nodes = n, append(r.bundle.nodes, n)
	_, err = r.addAttachments(ctx, n, depth)
	return n, err
}

// addAttachments returns the layers of all that is attached to the subject.
func (r *indexReader) addAttachments(ctx context.Context, subject node, depth int) (layers []ocispec.Descriptor, err error) {
	about := subject.manifest.Digest
	if !subject.attached {
		subject.owner, subject.attached = "the signatures of "+subject.owner, true
	}
	for _, tag := range names.SubjectTags(about) {
		entry, present := r.entries[subject.path+"/"+tag]
		if !present {
			continue
		}
		a := attachment{tag: tag, subject: about}
		if a.node, err = r.readNode(ctx, subject, entry); err != nil {
			return nil, err
		}
		r.bundle.attachments, layers = append(r.bundle.attachments, a), append(layers, a.links.Layers...)
		for _, child := range a.links.Manifests {
			referrer, err := r.addNode(ctx, subject, child, depth+1)
			if err != nil {
				return nil, err
			}
			if !a.listsReferrers() || referrer.links.Subject == nil || referrer.links.Subject.Digest != about {
				return nil, fmt.Errorf("%s lists %s, which is not about that manifest", tag, child.Digest)
			}
			layers = append(layers, referrer.links.Layers...)
		}
	}
	return layers, nil
}
