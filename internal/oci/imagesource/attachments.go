package imagesource

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// Attachments finds what is attached to a manifest: cosign's tags, and referrers.
type Attachments struct {
	// tagged returns a manifest without a digest where the tag is free.
	tagged    func(ctx context.Context, tag string) (oci.Blob, error)
	referrers func(ctx context.Context, subject digest.Digest) ([]ocispec.Descriptor, error)
}

func registryAttachments(client *registry.Client, repository string) *Attachments {
	return &Attachments{
		tagged: func(ctx context.Context, tag string) (oci.Blob, error) {
			manifest, err := client.Manifest(ctx, repository, tag)
			// Some registries deny what does not exist. The subject itself was readable.
			if errors.Is(err, registry.ErrNotFound) || errors.Is(err, registry.ErrForbidden) {
				return oci.Blob{}, nil
			}
			return manifest, err
		},
		referrers: func(ctx context.Context, subject digest.Digest) ([]ocispec.Descriptor, error) {
			referrers, err := client.Referrers(ctx, repository, subject)
			if errors.Is(err, registry.ErrForbidden) {
				return nil, nil
			}
			return referrers, err
		},
	}
}

// attachmentsOf returns, by tag, the means to find each manifest that may be attached.
// The referrers come as one index, under the tag that stands in for their API.
func (i Image) attachmentsOf(subject digest.Digest) map[string]func(context.Context) (oci.Blob, error) {
	finders := map[string]func(context.Context) (oci.Blob, error){
		names.ReferrersTag(subject): func(ctx context.Context) (oci.Blob, error) {
			referrers, err := i.referrersOf(ctx, subject)
			if err != nil || len(referrers) == 0 {
				return oci.Blob{}, err
			}
			return oci.NewIndex(referrers)
		},
	}
	for _, tag := range names.AttachmentTags(subject) {
		finders[tag] = func(ctx context.Context) (oci.Blob, error) { return i.Attachments.tagged(ctx, tag) }
	}
	return finders
}

// referrersOf believes the manifests and not the list, which clients keep and let go stale.
func (i Image) referrersOf(ctx context.Context, subject digest.Digest) ([]ocispec.Descriptor, error) {
	listed, err := i.Attachments.referrers(ctx, subject)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b ocispec.Descriptor) int { return cmp.Compare(a.Digest, b.Digest) })
	var referrers []ocispec.Descriptor
	for _, entry := range slices.CompactFunc(listed, func(a, b ocispec.Descriptor) bool { return a.Digest == b.Digest }) {
		if oci.Validate(entry) != nil {
			continue
		}
		manifest, err := i.Manifest(ctx, entry)
		if err != nil && !errors.Is(err, registry.ErrNotFound) {
			return nil, err
		}
		if referrer, about := oci.AsReferrer(manifest); about == subject {
			referrers = append(referrers, referrer)
		}
	}
	return referrers, nil
}

// layoutAttachments reads a layout as oras writes it: with tags as they are, and referrers without any.
func layoutAttachments(image Image, entries []ocispec.Descriptor) *Attachments {
	tagged := func(ctx context.Context, tag string) (oci.Blob, error) {
		if i := slices.IndexFunc(entries, func(entry ocispec.Descriptor) bool { return refName(entry) == tag }); i >= 0 {
			return image.Manifest(ctx, entries[i])
		}
		return oci.Blob{}, nil
	}
	return &Attachments{tagged: tagged, referrers: func(ctx context.Context, subject digest.Digest) ([]ocispec.Descriptor, error) {
		list, err := tagged(ctx, names.ReferrersTag(subject))
		links, _ := oci.ParseLinks(list) // Without the tag there are none.
		return append(links.Manifests, slices.DeleteFunc(slices.Clone(entries), func(entry ocispec.Descriptor) bool { return refName(entry) != "" })...), err
	}}
}

func refName(entry ocispec.Descriptor) string { return entry.Annotations[ocispec.AnnotationRefName] }
