package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
	"github.com/shturval-updater/shturval-updater/internal/signature"
)

func (l *registryLoader) loadManifests(ctx context.Context) error {
	for _, level := range l.levels {
		if err := each(ctx, registry.Concurrency, level, l.loadManifest); err != nil {
			return err
		}
	}
	return nil
}

func (l *registryLoader) loadManifest(ctx context.Context, m *plannedManifest) error {
	// The digest's tag comes first. That mends a lost manifest, behind which its other tags look free.
	for _, tag := range slices.Concat([]ownTag{{name: digestTag(m.manifest.Digest)}}, m.tags) {
		current, err := l.tagged(ctx, m.path, tag.name)
		switch {
		case err != nil:
			return err
		case current.Digest == m.manifest.Digest:
		case current.Digest != "" && tag.name == digestTag(m.manifest.Digest):
			// Passing over this one would publish a release without the manifest.
			return fmt.Errorf("%s/%s:%s holds other content than its name says; delete it from the registry and load the bundle again", l.transfer.Location, m.path, tag.name)
		case current.Digest != "":
			l.warnTaken(m, tag, current.Digest)
		case tag.lostTo != "":
			l.warnTaken(m, tag, tag.lostTo)
		default:
			if err := l.writeTag(ctx, m.path, tag.name, m.manifest); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *registryLoader) warnTaken(m *plannedManifest, tag ownTag, owner digest.Digest) {
	consequence := "updates are not affected, as they go by digest"
	if tag.forKubeadm {
		consequence = "kubeadm pulls by tag, so clusters will refuse the release until you remove that tag and load again"
	}
	warning := fmt.Sprintf("%s/%s:%s stays at %s, though the release has %s; %s", l.transfer.Location, m.path, tag.name, owner, m.manifest.Digest, consequence)
	l.record(func(t *Transfer) { t.Warnings = append(t.Warnings, warning) })
}

// tagged returns the manifest under a tag. Its digest is empty if the tag is free.
func (l *registryLoader) tagged(ctx context.Context, path, tag string) (oci.Blob, error) {
	manifest, err := l.client.Manifest(ctx, path, tag)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return oci.Blob{}, fmt.Errorf("look for %s:%s: %w", path, tag, err)
	}
	return manifest, nil
}

func (l *registryLoader) writeTag(ctx context.Context, path, tag string, manifest oci.Blob) error {
	if err := l.client.PushManifest(ctx, path, tag, manifest); err != nil {
		return fmt.Errorf("write %s:%s: %w", path, tag, err)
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

func (l *registryLoader) loadDocuments(ctx context.Context) error {
	for _, path := range []string{releasePath, channelPath} {
		documents := slices.DeleteFunc(slices.Clone(l.documents), func(d *plannedDocument) bool { return d.path != path })
		if err := each(ctx, registry.Concurrency, documents, l.loadDocument); err != nil {
			return err
		}
	}
	return nil
}

func (l *registryLoader) loadDocument(ctx context.Context, d *plannedDocument) error {
	if err := l.loadSignatures(ctx, d); err != nil {
		return err
	}
	// The first look may be hours old by now.
	if present, err := l.holds(ctx, d); err != nil || present {
		return err
	}
	return l.writeTag(ctx, d.path, d.tag, d.manifest)
}

// loadSignatures adds to the signatures in the registry, so that clusters which trust another key keep working.
func (l *registryLoader) loadSignatures(ctx context.Context, d *plannedDocument) error {
	tag := signature.Tag(d.manifest.Digest)
	layers, err := l.storedSignatures(ctx, d.path, tag)
	if err != nil {
		return err
	}
	stored := len(layers)
	for _, signed := range d.signed {
		for _, layer := range signed.links.Layers {
			if !slices.ContainsFunc(layers, func(other ocispec.Descriptor) bool { return signature.Same(layer, other) }) {
				layers = append(layers, layer)
			}
		}
	}
	if len(layers) == stored {
		return nil
	}
	manifest, config, err := signature.NewManifest(layers...)
	if err != nil {
		return err
	}
	if l.blobsByDigest[config.Digest] == nil {
		if err := l.client.PushBlob(ctx, d.path, config.Descriptor, config.Content); err != nil {
			return err
		}
	}
	return l.writeTag(ctx, d.path, tag, manifest)
}

func (l *registryLoader) storedSignatures(ctx context.Context, path, tag string) ([]ocispec.Descriptor, error) {
	current, err := l.tagged(ctx, path, tag)
	if err != nil || current.Digest == "" {
		return nil, err
	}
	links, err := oci.ParseLinks(current)
	if err != nil {
		return nil, fmt.Errorf("read the signatures at %s:%s: %w", path, tag, err)
	}
	// A registry refuses a manifest that names a blob which it has lost.
	var layers []ocispec.Descriptor
	for _, layer := range links.Layers {
		if present, err := l.client.HasBlob(ctx, path, layer); err != nil {
			return nil, err
		} else if present {
			layers = append(layers, layer)
		}
	}
	return layers, nil
}
