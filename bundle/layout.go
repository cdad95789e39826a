package bundle

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Layout is what a load of some bundles would leave below an empty prefix. It holds the manifests and their tags, and reads the
// blobs from the bundles' files, which must stay open. It is safe for concurrent use.
type Layout struct {
	// Releases and Maps hold the tags of those, and Warnings what a load would warn of.
	Releases, Maps, Warnings []string

	store *memoryStore
}

// LayOut reads no layer, and so takes no longer for a large bundle. Location is for messages. With no keys, it checks no signature.
func LayOut(ctx context.Context, bundles []*Bundle, location string, keys Keys) (*Layout, error) {
	if slices.ContainsFunc(bundles, func(b *Bundle) bool { return b.file == nil }) {
		return nil, errors.New("only a bundle in files can be laid out")
	}
	p, err := newPlan(ctx, bundles, keys)
	if err != nil {
		return nil, diagnose(ctx, err, nil)
	}
	store := &memoryStore{repositories: map[string]*memoryRepository{}}
	for _, blob := range p.blobs {
		if len(blob.holders) == 0 {
			return nil, registry.Errorf(ErrIncomplete, "%s leaves out what release %s has; add that release's bundle, or download again without --since", blob.delta.name, blob.delta.delta.Version)
		}
		for _, need := range blob.needs {
			holder := blob.holders[0]
			store.at(need.path).blobs[blob.Digest] = LaidOutBlob{holder.sections[blob.Digest], holder.checked(blob.Descriptor)}
		}
	}
	w := &tagWriter{plan: p, store: store, anyNew: true, transfer: Transfer{Location: location}}
	for _, m := range p.manifests {
		err = cmp.Or(err, w.loadManifest(ctx, m))
	}
	own := func(_ context.Context, m *versionmap.Map) (*versionmap.Map, error) { return m, nil }
	if err := cmp.Or(err, w.loadDocuments(ctx), w.warnOfMaps(ctx, own)); err != nil {
		return nil, err
	}
	result := p.newResult(LoadOptions{})
	return &Layout{Releases: result.Releases, Maps: result.Maps, Warnings: slices.Sorted(slices.Values(w.transfer.Warnings)), store: store}, nil
}

// Repositories lists the paths below the prefix, in order.
func (l *Layout) Repositories() []string { return slices.Sorted(maps.Keys(l.store.repositories)) }

// Tags is in order, and empty for a repository that does not exist.
func (l *Layout) Tags(path string) []string { return l.store.repositories[path].tags() }

// Manifest takes a tag or a digest. The data must not be changed.
func (l *Layout) Manifest(path, name string) (mediaType string, data []byte, found bool) {
	manifest, found := l.store.repositories[path].manifest(name)
	return manifest.MediaType, manifest.Data, found
}

// Blob finds a layer or a configuration.
func (l *Layout) Blob(path string, d digest.Digest) (blob LaidOutBlob, found bool) {
	if r := l.store.repositories[path]; r != nil {
		blob, found = r.blobs[d]
	}
	return blob, found
}

// LaidOutBlob is a blob of a Layout.
type LaidOutBlob struct {
	section *io.SectionReader
	checked oci.Content
}

// Unchecked reads any part of the blob.
func (b LaidOutBlob) Unchecked() *io.SectionReader {
	return io.NewSectionReader(b.section, 0, b.section.Size())
}

// Copy writes the whole blob. If that is damaged, it holds back the last bytes, and its error names the bundle.
func (b LaidOutBlob) Copy(ctx context.Context, w io.Writer) error {
	return b.checked(ctx, func(r io.Reader) error { return oci.Discard(io.TeeReader(r, w)) })
}
