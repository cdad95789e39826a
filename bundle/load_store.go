package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// tagStore is where manifests get their tags: a registry, or the memory of a Layout.
type tagStore interface {
	Manifest(ctx context.Context, path, name string) (oci.Blob, error)
	Tags(ctx context.Context, path string) ([]string, error)
	Referrers(ctx context.Context, path string, subject digest.Digest) ([]ocispec.Descriptor, error)
	HasBlob(ctx context.Context, path string, blob ocispec.Descriptor) (bool, error)
	PushBlob(ctx context.Context, path string, blob ocispec.Descriptor, content oci.Content) error
	PushManifest(ctx context.Context, path, tag string, manifest oci.Blob) error
	TagManifest(ctx context.Context, path, tag string, manifest oci.Blob) error
}

// tagWriter gives the manifests of a plan their tags, and keeps the account of a load.
type tagWriter struct {
	*plan
	store  tagStore
	dryRun bool
	keys   Keys
	// anyNew is true if the store lacks a release or a map, and bare tells of repositories whether they have no tags.
	anyNew bool
	bare   sync.Map
	// refusedTags holds each PATH:TAG that the registry would not take.
	refusedTags sync.Map

	mu       sync.Mutex
	transfer Transfer
	// withheld holds the repositories with a manifest that the registry would not serve.
	withheld []string
}

// untagged is true for a repository that had no tags when the load began.
func (l *tagWriter) untagged(path string) bool {
	bare, _ := l.bare.Load(path)
	return bare == true
}

// unknownDigest stands for that of a manifest which is there, and withheld.
const unknownDigest digest.Digest = "another manifest, which the registry withholds"

// tagged returns the manifest under a tag. Its digest is empty if the tag is free.
func (l *tagWriter) tagged(ctx context.Context, path, tag string) (oci.Blob, error) {
	manifest, err := l.store.Manifest(ctx, path, tag)
	if l.withholds(path, err) {
		manifest.Digest = unknownDigest
	} else if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, registry.ErrForbidden) {
		// Some registries deny what does not exist. If the denial is meant, the write meets it too.
		return oci.Blob{}, fmt.Errorf("look for %s:%s: %w", path, tag, err)
	}
	return manifest, nil
}

// holder returns the digest under a tag, or "". A manifest that is withheld passes for the wanted one if the repository has that.
func (l *tagWriter) holder(ctx context.Context, path, tag string, wanted digest.Digest) (digest.Digest, error) {
	current, err := l.tagged(ctx, path, tag)
	if current.Digest != unknownDigest {
		return current.Digest, err
	}
	if current, err = l.tagged(ctx, path, wanted.String()); current.Digest == "" {
		return unknownDigest, err
	}
	return wanted, nil
}

// tagsOf takes a denial for a repository that does not exist.
func (l *tagWriter) tagsOf(ctx context.Context, path string) ([]string, error) {
	tags, err := l.store.Tags(ctx, path)
	if err != nil && !errors.Is(err, registry.ErrForbidden) {
		return nil, fmt.Errorf("list the tags of %s: %w", path, err)
	}
	return tags, nil
}

func (l *tagWriter) writeTag(ctx context.Context, path, tag string, manifest oci.Blob) error {
	return l.writeTagWith(ctx, l.store.PushManifest, path, tag, manifest)
}

func (l *tagWriter) writeTagWith(ctx context.Context, push func(context.Context, string, string, oci.Blob) error, path, tag string, manifest oci.Blob) error {
	if !l.dryRun {
		if err := push(ctx, path, tag, manifest); err != nil && !l.withholds(path, err) {
			return fmt.Errorf("write the tag %s: %w", tag, err)
		}
	}
	l.record(func(t *Transfer) { t.WrittenTags++ })
	return nil
}

// withholds takes note of the repository if it does.
func (l *tagWriter) withholds(path string, err error) bool {
	is := errors.Is(err, registry.ErrWithheld)
	if is {
		l.record(func(*Transfer) { l.withheld = append(l.withheld, path) })
	}
	return is
}

func (l *tagWriter) warnWithheld() {
	if slices.Sort(l.withheld); len(l.withheld) > 0 {
		l.warn("%s withholds manifests (412) of %s, so they were not compared, and none was overwritten; %s",
			l.transfer.Location, strings.Join(slices.Compact(l.withheld), ", "), registry.PolicyRemedy)
	}
}

func (l *tagWriter) record(change func(*Transfer)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.transfer)
}

func (l *tagWriter) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	l.record(func(t *Transfer) {
		if !slices.Contains(t.Warnings, warning) {
			t.Warnings = append(t.Warnings, warning)
		}
	})
}
