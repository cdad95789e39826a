package bundle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/signature"
)

// maxIndexDepth bounds how deep indexes may be nested.
const maxIndexDepth = 8

// indexEntry names a manifest in the layout's index. Names must be unique there, so they hold the
// repository. The tag follows a slash, because oras takes all up to the last colon for the file's name.
func indexEntry(repository, tag string, manifest ocispec.Descriptor) ocispec.Descriptor {
	return ocispec.Descriptor{
		MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size,
		Annotations: map[string]string{ocispec.AnnotationRefName: repository + "/" + tag},
	}
}

// indexReader follows a bundle's index to its documents, and those to their artifacts. The index is
// not signed, so its entries for artifacts are only for other tools.
type indexReader struct {
	bundle  *Bundle
	entries map[string]ocispec.Descriptor
	// heights holds the manifests that are in bundle.nodes.
	heights map[string]int
}

// readIndex fills in documents and nodes, and makes sure that the bundle holds all that they name.
func (b *Bundle) readIndex(ctx context.Context) error {
	index, err := oci.ParseLinks(oci.NewBlob(ocispec.MediaTypeImageIndex, b.index))
	if err != nil {
		return err
	}
	r := indexReader{bundle: b, entries: map[string]ocispec.Descriptor{}, heights: map[string]int{}}
	for _, entry := range index.Manifests {
		r.entries[entry.Annotations[ocispec.AnnotationRefName]] = entry
	}
	for _, entry := range index.Manifests {
		repository, tag := path.Split(entry.Annotations[ocispec.AnnotationRefName])
		repository = strings.TrimSuffix(repository, "/")
		if repository != releasePath && repository != channelPath || strings.HasPrefix(tag, "sha256-") && strings.HasSuffix(tag, ".sig") {
			continue
		}
		d := document{node: node{path: repository}, tag: tag}
		if err := r.readDocument(ctx, &d, entry); err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
		b.documents = append(b.documents, d)
	}
	if len(b.documents) == 0 {
		return errors.New("it holds no release and no version map")
	}
	return nil
}

func (r indexReader) readDocument(ctx context.Context, d *document, entry ocispec.Descriptor) error {
	signatures, signed := r.entries[d.path+"/"+signature.Tag(entry.Digest)]
	if !signed || d.tag == "" {
		return errors.New("its signature or its tag is missing")
	}
	var err error
	if d.signatures, err = r.readNode(ctx, d.path, signatures); err != nil {
		return err
	}
	if d.node, err = r.readNode(ctx, d.path, entry); err != nil {
		return err
	}
	if d.path == channelPath {
		d.versions, err = readMap(ctx, r.bundle.content, d.manifest, d.tag)
		return err
	}
	if d.release, err = readRelease(ctx, r.bundle.content, d.manifest, d.tag); err != nil {
		return err
	}
	for _, artifact := range d.release.Artifacts {
		if _, err := r.addNodes(ctx, artifact.Path, artifact.descriptor(), 0); err != nil {
			return fmt.Errorf("%s: %w", artifact.name(), err)
		}
	}
	return nil
}

func (r indexReader) readNode(ctx context.Context, repository string, descriptor ocispec.Descriptor) (node, error) {
	n := node{path: repository}
	var err error
	if n.manifest, err = oci.ReadAll(ctx, descriptor, r.bundle.content(descriptor), oci.MaxManifestSize); err != nil {
		return n, err
	}
	if n.links, err = oci.ParseLinks(n.manifest); err != nil {
		return n, err
	}
	for _, blob := range n.links.Blobs() {
		if stored, ok := r.bundle.blobs[blob.Digest]; !ok || stored.size != blob.Size {
			return n, missingBlob(blob)
		}
	}
	return n, nil
}

func (r indexReader) addNodes(ctx context.Context, repository string, descriptor ocispec.Descriptor, depth int) (height int, err error) {
	key := repository + "@" + descriptor.Digest.String()
	if height, added := r.heights[key]; added {
		return height, nil
	}
	if depth > maxIndexDepth {
		return 0, fmt.Errorf("its indexes are nested more than %d deep", maxIndexDepth)
	}
	n, err := r.readNode(ctx, repository, descriptor)
	if err != nil {
		return 0, err
	}
	for _, child := range n.links.Manifests {
		below, err := r.addNodes(ctx, repository, child, depth+1)
		if err != nil {
			return 0, err
		}
		n.height = max(n.height, below+1)
	}
	r.heights[key] = n.height
	r.bundle.nodes = append(r.bundle.nodes, n)
	return n.height, nil
}
