package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
)

// loadAttachments adds to the signatures and referrers that a manifest has in the registry,
// so that whoever trusts another key keeps working.
func (l *registryLoader) loadAttachments(ctx context.Context, subject node) error {
	about := subject.manifest.Digest
	for _, tag := range names.SubjectTags(about) {
		bundled := slices.DeleteFunc(slices.Clone(l.attached[subject.place()]), func(a attachment) bool { return a.tag != tag })
		if len(bundled) == 0 {
			continue
		}
		current, err := l.tagged(ctx, subject.path, tag)
		switch {
		case err != nil:
		case bundled[0].listsReferrers():
			err = l.listReferrers(ctx, current, bundled)
		default:
			err = l.mergeSignatures(ctx, current, bundled)
		}
		if errors.Is(err, registry.ErrRefused) && current.Digest != "" {
			l.warn("%s keeps the signatures that it has, without those of the bundle: %v", subject.owner, err)
		} else if err != nil {
			return fmt.Errorf("the signatures of %s: %w", subject.owner, err)
		}
	}
	return nil
}

// listReferrers keeps the tag that stands in for the referrers API. A registry that has the API lists them by itself.
func (l *registryLoader) listReferrers(ctx context.Context, current oci.Blob, bundled []attachment) error {
	path, tag := bundled[0].path, bundled[0].tag
	listed, err := l.client.Referrers(ctx, path, bundled[0].subject)
	if err != nil && !errors.Is(err, registry.ErrForbidden) {
		return err
	}
	var added []ocispec.Descriptor
	for _, a := range bundled {
		for _, referrer := range a.links.Manifests {
			if !slices.ContainsFunc(slices.Concat(listed, added), func(other ocispec.Descriptor) bool { return other.Digest == referrer.Digest }) {
				added = append(added, referrer)
			}
		}
	}
	if len(added) == 0 {
		return nil
	}
	links, _ := oci.ParseLinks(current) // A free tag lists nothing.
	kept, err := stillThere(links.Manifests, func(referrer ocispec.Descriptor) (bool, error) {
		manifest, err := l.tagged(ctx, path, referrer.Digest.String())
		return manifest.Digest != "", err
	})
	if err != nil {
		return err
	}
	list, err := oci.NewIndex(append(kept, added...))
	if err != nil {
		return err
	}
	return l.writeTag(ctx, path, tag, list)
}

// mergeSignatures writes the bundle's manifest unchanged where it has all signatures, so that it keeps its digest.
func (l *registryLoader) mergeSignatures(ctx context.Context, current oci.Blob, bundled []attachment) error {
	first := bundled[0]
	if len(bundled) == 1 && current.Digest == first.manifest.Digest {
		return nil
	}
	links, _ := oci.ParseLinks(current) // A free tag has no layers.
	layers, err := stillThere(links.Layers, func(layer ocispec.Descriptor) (bool, error) { return l.client.HasBlob(ctx, first.path, layer) })
	if err != nil {
		return err
	}
	stored := len(layers)
	for _, a := range bundled {
		for _, layer := range a.links.Layers {
			if !hasSignature(layers, layer) {
				layers = append(layers, layer)
			}
		}
	}
	switch {
	case len(layers) == stored:
		return nil
	case !slices.ContainsFunc(layers, func(layer ocispec.Descriptor) bool { return !hasSignature(first.links.Layers, layer) }):
		return l.writeTag(ctx, first.path, first.tag, first.manifest)
	}
	manifest, config, err := signature.NewManifest(layers...)
	if err == nil && !l.dryRun {
		err = l.client.PushBlob(ctx, first.path, config.Descriptor, config.Content)
	}
	if err != nil {
		return err
	}
	return l.writeTag(ctx, first.path, first.tag, manifest)
}

func hasSignature(layers []ocispec.Descriptor, layer ocispec.Descriptor) bool {
	return slices.ContainsFunc(layers, func(other ocispec.Descriptor) bool { return signature.Same(layer, other) })
}

// stillThere drops what the registry has lost, as it would refuse a manifest that names it.
func stillThere(listed []ocispec.Descriptor, has func(ocispec.Descriptor) (bool, error)) (kept []ocispec.Descriptor, err error) {
	for _, entry := range listed {
		if present, err := has(entry); err != nil {
			return nil, err
		} else if present {
			kept = append(kept, entry)
		}
	}
	return kept, nil
}
