package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// loadManifest gives a manifest its own tags, and the one made from its digest. Some registries take only one.
func (l *registryLoader) loadManifest(ctx context.Context, m *plannedManifest) error {
	stored := false
	for _, tag := range slices.Concat(m.tags, []ownTag{{name: names.DigestTag(m.manifest.Digest)}}) {
		last := tag.name == names.DigestTag(m.manifest.Digest)
		var current oci.Blob
		var err error
		if !last || !l.untagged(m.path) {
			current, err = l.tagged(ctx, m.path, tag.name)
		}
		switch {
		case err != nil:
			return err
		case current.Digest == m.manifest.Digest:
			stored = true
		case current.Digest != "" && last:
			return fmt.Errorf("%s/%s:%s holds other content than its name says; delete it from the registry and load the bundle again", l.transfer.Location, m.path, tag.name)
		case current.Digest != "" || tag.lostTo != "":
			l.warnTaken(m, tag, cmp.Or(current.Digest, tag.lostTo))
		default:
			push := l.client.PushManifest
			if stored {
				push = l.client.TagManifest
			}
			err := l.writeTagWith(ctx, push, m.path, tag.name, m.manifest)
			if errors.Is(err, registry.ErrRefused) && stored && !tag.forKubeadm {
				l.warn("%v; %s is there under another tag", err, m.owner)
			} else if err != nil {
				return fmt.Errorf("%s: %w", m.owner, err)
			}
			stored = true
		}
	}
	return nil
}

func (l *registryLoader) warnTaken(m *plannedManifest, tag ownTag, owner digest.Digest) {
	consequence := "updates are not affected, as they go by digest"
	if tag.forKubeadm {
		consequence = "kubeadm pulls by tag, so clusters will refuse the release until you remove that tag and load again"
	}
	l.warn("%s/%s:%s stays at %s, though the release has %s; %s", l.transfer.Location, m.path, tag.name, owner, m.manifest.Digest, consequence)
}

// tagged returns the manifest under a tag. Its digest is empty if the tag is free.
func (l *registryLoader) tagged(ctx context.Context, path, tag string) (oci.Blob, error) {
	manifest, err := l.client.Manifest(ctx, path, tag)
	// Some registries deny what does not exist. If the denial is meant, the write meets it too.
	if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, registry.ErrForbidden) {
		return oci.Blob{}, fmt.Errorf("look for %s:%s: %w", path, tag, err)
	}
	return manifest, nil
}

func (l *registryLoader) writeTag(ctx context.Context, path, tag string, manifest oci.Blob) error {
	return l.writeTagWith(ctx, l.client.PushManifest, path, tag, manifest)
}

func (l *registryLoader) writeTagWith(ctx context.Context, push func(context.Context, string, string, oci.Blob) error, path, tag string, manifest oci.Blob) error {
	if !l.dryRun {
		if err := push(ctx, path, tag, manifest); err != nil {
			return fmt.Errorf("write the tag %s: %w", tag, err)
		}
	}
	l.record(func(t *Transfer) { t.WrittenTags++ })
	return nil
}

// holds reports whether the registry has the document. It fails if the tag is taken by another.
func (l *registryLoader) holds(ctx context.Context, d *plannedDocument) (bool, error) {
	current, err := l.tagged(ctx, d.path, d.tag)
	if err != nil || current.Digest == "" || current.Digest == d.manifest.Digest {
		return current.Digest != "", err
	}
	remedy := "publish the change under a new version"
	if d.release == nil {
		remedy = "raise the map's revision and build again"
	}
	return false, fmt.Errorf("%s already has a different %s (%s, not %s), and such a tag never moves; %s", l.transfer.Location, d, current.Digest, d.manifest.Digest, remedy)
}

// loadDocuments writes the signatures of the images, then the releases, and the maps last.
func (l *registryLoader) loadDocuments(ctx context.Context) error {
	err := parallel.Each(ctx, registry.Concurrency, l.manifests, func(ctx context.Context, m *plannedManifest) error { return l.loadAttachments(ctx, m.node) })
	if err != nil {
		return err
	}
	for _, path := range []string{names.ReleasePath, names.ChannelPath} {
		documents := slices.DeleteFunc(slices.Clone(l.documents), func(d *plannedDocument) bool { return d.path != path })
		if err := parallel.Each(ctx, registry.Concurrency, documents, l.loadDocument); err != nil {
			return err
		}
	}
	return nil
}

func (l *registryLoader) loadDocument(ctx context.Context, d *plannedDocument) error {
	if err := l.loadAttachments(ctx, d.node); err != nil {
		return err
	}
	var err error
	present := !l.anyNew.Load()
	if !present {
		// The first check may be hours old by now.
		present, err = l.holds(ctx, d)
	}
	if err == nil && !present {
		if err := l.writeTag(ctx, d.path, d.tag, d.manifest); err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
	}
	// An old map is usual beside an old release. Alone, it was meant to change something.
	if err == nil && !slices.ContainsFunc(l.documents, func(d *plannedDocument) bool { return d.release != nil }) {
		err = l.warnIfOutdated(ctx, d.versions)
	}
	return err
}

func (l *registryLoader) warnIfOutdated(ctx context.Context, m *versionmap.Map) error {
	tags, err := l.client.Tags(ctx, names.ChannelPath)
	if highest, _ := highestRevision(tags, m.Channel); highest > m.Revision {
		l.warn("%s has revision %d of channel %s, so revision %d is not in force; raise the revision", l.transfer.Location, highest, m.Channel, m.Revision)
	}
	return err
}
