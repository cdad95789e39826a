package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
)

// loadAttachments adds to the signatures and referrers that a manifest has in the registry, so that whoever
// trusts another key keeps working. It returns what it has written, which guard must then get.
func (l *tagWriter) loadAttachments(ctx context.Context, subject node) (written []addition, _ error) {
	for _, tag := range names.SubjectTags(subject.manifest.Digest) {
		bundled := slices.DeleteFunc(slices.Clone(l.attached[subject.place()]), func(a attachment) bool { return a.tag != tag })
		if len(bundled) == 0 {
			continue
		}
		if wrote, err := l.merge(ctx, subject, bundled, nil); err != nil {
			return nil, fmt.Errorf("the signatures of %s: %w", subject.owner, err)
		} else if wrote && !l.dryRun {
			written = append(written, addition{subject, bundled})
		}
	}
	return written, nil
}

// addition is what the bundles attach to a manifest under one tag.
type addition struct {
	subject node
	bundled []attachment
}

// maxMerges is for loads that keep overwriting each other.
const maxMerges = 10

// guard is against a load that writes the same tag at the same time, as no registry can compare and swap. Each leaves
// a copy of what it has added, and then merges all copies. So the last to write sees the other's copy, or the other sees that write.
func (l *tagWriter) guard(ctx context.Context, added addition) error {
	subject, bundled := added.subject, added.bundled
	path, tag := bundled[0].path, bundled[0].tag
	for _, a := range bundled {
		// A registry that takes no second tag for a manifest lets none be overwritten either.
		if err := l.store.TagManifest(ctx, path, names.CopyTag(tag, a.manifest.Digest), a.manifest); err != nil && !errors.Is(err, registry.ErrRefused) {
			return err
		}
	}
	for range maxMerges {
		copies, err := l.copiesBeside(ctx, bundled)
		if err != nil {
			return err
		}
		if wrote, err := l.merge(ctx, subject, bundled, copies); err != nil || !wrote {
			return err
		}
	}
	return fmt.Errorf("something keeps overwriting %s:%s; load the bundle again", path, tag)
}

// copiesBeside returns what other loads have added under the same tag.
func (l *tagWriter) copiesBeside(ctx context.Context, bundled []attachment) (entries []ocispec.Descriptor, _ error) {
	path, original := bundled[0].path, bundled[0].tag
	tags, err := l.tagsOf(ctx, path)
	for _, tag := range tags {
		own := func(a attachment) bool { return tag == names.CopyTag(original, a.manifest.Digest) }
		if tag == original || !strings.HasPrefix(tag, original) || names.OriginalTag(tag) != original || slices.ContainsFunc(bundled, own) {
			continue
		}
		manifest, err := l.tagged(ctx, path, tag)
		if err != nil {
			return nil, err
		}
		entries = append(entries, bundled[0].entriesOf(manifest)...)
	}
	return entries, err
}

// entriesOf returns the referrers or the signatures in a manifest of the attachment's kind. A free tag has none.
func (a attachment) entriesOf(manifest oci.Blob) []ocispec.Descriptor {
	links, _ := oci.ParseLinks(manifest)
	if a.listsReferrers() {
		return links.Manifests
	}
	return links.Layers
}

func (a attachment) among(entries []ocispec.Descriptor, entry ocispec.Descriptor) bool {
	return slices.ContainsFunc(entries, func(other ocispec.Descriptor) bool {
		return a.listsReferrers() && entry.Digest == other.Digest || signature.Same(entry, other)
	})
}

// merge writes the tag if it lacks an entry of the bundles or of the copies.
func (l *tagWriter) merge(ctx context.Context, subject node, bundled []attachment, copies []ocispec.Descriptor) (wrote bool, _ error) {
	first := bundled[0]
	current, err := l.tagged(ctx, first.path, first.tag)
	if err != nil || current.Digest == unknownDigest || len(bundled)+len(copies) == 1 && current.Digest == first.manifest.Digest {
		return false, err
	}
	var wanted, listed []ocispec.Descriptor
	for _, a := range bundled {
		wanted = append(wanted, a.entriesOf(a.manifest)...)
	}
	// A registry that has the referrers API lists them by itself.
	if first.listsReferrers() {
		if listed, err = l.store.Referrers(ctx, first.path, first.subject); err != nil && !errors.Is(err, registry.ErrForbidden) {
			return false, err
		}
	}
	entries, err := l.stillThere(ctx, first, first.entriesOf(current))
	if err == nil {
		copies, err = l.stillThere(ctx, first, copies)
	}
	stored := len(entries)
	for _, entry := range append(wanted, copies...) {
		if !first.among(entries, entry) && !first.among(listed, entry) {
			entries = append(entries, entry)
		}
	}
	if err != nil || len(entries) == stored {
		return false, err
	}
	if err = l.writeEntries(ctx, first, entries); errors.Is(err, registry.ErrRefused) && current.Digest != "" {
		l.warn("%s keeps the signatures that it has, without those of the bundle: %v", subject.owner, err)
		return false, nil
	}
	return err == nil, err
}

// writeEntries writes the bundle's manifest unchanged where it has all entries, so that it keeps its digest.
func (l *tagWriter) writeEntries(ctx context.Context, a attachment, entries []ocispec.Descriptor) (err error) {
	manifest, own := a.manifest, a.entriesOf(a.manifest)
	switch {
	case !slices.ContainsFunc(entries, func(entry ocispec.Descriptor) bool { return !a.among(own, entry) }):
	case a.listsReferrers():
		manifest, err = oci.NewIndex(entries)
	default:
		var config oci.Blob
		if manifest, config, err = signature.NewManifest(entries...); err == nil && !l.dryRun {
			err = l.store.PushBlob(ctx, a.path, config.Descriptor, config.Content)
		}
	}
	if err != nil {
		return err
	}
	// Another load may have written the tag by the time that it is read back, which guard then fixes.
	if err = l.writeTag(ctx, a.path, a.tag, manifest); errors.Is(err, registry.ErrReplaced) {
		return nil
	}
	return err
}

// stillThere drops what the registry has lost, as it would refuse a manifest that names it.
func (l *tagWriter) stillThere(ctx context.Context, a attachment, entries []ocispec.Descriptor) (kept []ocispec.Descriptor, err error) {
	for _, entry := range entries {
		var manifest oci.Blob
		var present bool
		if a.listsReferrers() {
			manifest, err = l.tagged(ctx, a.path, entry.Digest.String())
		} else {
			present, err = l.store.HasBlob(ctx, a.path, entry)
		}
		if err != nil {
			return nil, err
		} else if present || manifest.Digest != "" {
			kept = append(kept, entry)
		}
	}
	return kept, nil
}
