package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// loadManifest gives a manifest its own tags, and the one made from its digest. Some registries take only one.
func (l *tagWriter) loadManifest(ctx context.Context, m *plannedManifest) error {
	stored := false
	for _, tag := range slices.Concat(m.tags, []ownTag{{name: names.DigestTag(m.manifest.Digest)}}) {
		last := tag.name == names.DigestTag(m.manifest.Digest)
		var current digest.Digest
		var err error
		if !last || !l.untagged(m.path) {
			current, err = l.holder(ctx, m.path, tag.name, m.manifest.Digest)
		}
		switch {
		case err != nil:
			return err
		case current == m.manifest.Digest:
			stored = true
		case current != "" && last:
			return fmt.Errorf("%s/%s:%s holds other content than its name says; delete it from the registry and load the bundle again", l.transfer.Location, m.path, tag.name)
		case current != "" && tag.forKubeadm:
			return fmt.Errorf("%s/%s:%s has been taken meanwhile, and kubeadm pulls by that tag; load the bundle again for the remedy", l.transfer.Location, m.path, tag.name)
		case current != "" || tag.lostTo != "":
			l.warn("%s/%s:%s stays at %s, though the release has %s; updates are not affected, as they go by digest",
				l.transfer.Location, m.path, tag.name, cmp.Or(current, tag.lostTo), m.manifest.Digest)
		default:
			push := l.store.PushManifest
			if stored {
				push = l.store.TagManifest
			}
			err := l.writeTagWith(ctx, push, m.path, tag.name, m.manifest)
			if errors.Is(err, registry.ErrRefused) && stored && !tag.forKubeadm {
				l.refusedTags.Store(m.path+":"+tag.name, true)
				l.warn("%v; %s is there under another tag", err, m.owner)
			} else if err != nil {
				return fmt.Errorf("%s: %w", m.owner, err)
			}
			stored = true
		}
	}
	return nil
}

// holds reports whether the registry has the document. It fails if the tag is taken by another.
func (l *tagWriter) holds(ctx context.Context, d *plannedDocument) (bool, error) {
	current, err := l.holder(ctx, d.path, d.tag, d.manifest.Digest)
	if err != nil || current == "" || current == d.manifest.Digest {
		return current != "", err
	}
	remedy := "publish the change under a new version"
	if d.release == nil {
		remedy = "raise the map's revision and build again"
	}
	return false, fmt.Errorf("%s already has a different %s (%s, not %s), and such a tag never moves; %s", l.transfer.Location, d, current, d.manifest.Digest, remedy)
}

// loadDocuments writes all signatures, then the releases, and the maps last.
// A signature must not come earlier: a release that a prune has begun to delete has its tag, and would be trusted again.
func (l *tagWriter) loadDocuments(ctx context.Context) error {
	// The first check may be hours old by now.
	rechecked := parallel.Ahead(func() ([]*plannedDocument, error) {
		if !l.anyNew {
			return nil, nil
		}
		return l.absentDocuments(ctx)
	})
	written, err := parallel.Gather(ctx, registry.Concurrency, l.subjects(), l.loadAttachments)
	absent, taken := rechecked()
	if err != nil {
		return err
	}
	guarded := parallel.Ahead(func() (none struct{}, _ error) {
		return none, parallel.Each(ctx, registry.Concurrency, slices.Concat(written...), l.guard)
	})
	err = taken
	for _, path := range []string{names.ReleasePath, names.ChannelPath} {
		if err == nil {
			err = parallel.Each(ctx, registry.Concurrency, slices.DeleteFunc(slices.Clone(absent), func(d *plannedDocument) bool { return d.path != path }), l.loadDocument)
		}
	}
	_, unguarded := guarded()
	return cmp.Or(err, unguarded)
}

func (l *tagWriter) absentDocuments(ctx context.Context) (absent []*plannedDocument, _ error) {
	held, err := parallel.Gather(ctx, registry.Concurrency, l.documents, l.holds)
	for i := range held {
		if !held[i] {
			absent = append(absent, l.documents[i])
		}
	}
	return absent, err
}

func (l *tagWriter) loadDocument(ctx context.Context, d *plannedDocument) error {
	if err := l.writeTag(ctx, d.path, d.tag, d.manifest); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	return nil
}
