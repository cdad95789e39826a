package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// Check makes sure that the registry can serve every manifest and blob of a release, and that
// kubeadm's images, which it pulls by tag, have the right digests under their tags. What is once
// seen to be there is not asked for again, so open a new Repository to check anew.
func (r *Repository) Check(ctx context.Context, release *Release) error {
	err := all(release.Artifacts, func(a Artifact) error {
		if err := r.checkManifest(ctx, a.Path, a.Digest); err != nil {
			return fmt.Errorf("%s: %w", a.Reference(), err)
		}
		return nil
	})
	if err == nil {
		err = all(release.KubeadmImages(), func(image Image) error { return r.checkTag(ctx, image.Artifact) })
	}
	if errors.Is(err, ErrIncomplete) {
		return fmt.Errorf("release %s in %s is incomplete: %w", release.Version, r.Location(), err)
	} else if err != nil {
		return fmt.Errorf("check release %s: %w", release.Version, err)
	}
	return nil
}

// all checks the items at once. It returns the error of the first in the list, not of the
// fastest, so that a status made from it does not change from one poll to the next.
func all[T any](items []T, check func(T) error) error {
	return cmp.Or(parallel.Map(len(items), items, check)...)
}

func (r *Repository) checkManifest(ctx context.Context, path string, d digest.Digest) error {
	return r.once("manifest "+path+"@"+d.String(), func() error {
		manifest, err := r.manifestInTurn(ctx, path, d.String())
		if err != nil {
			return stored.MissingAsIncomplete(err, d)
		}
		links, err := oci.ParseLinks(manifest)
		if err != nil {
			return err
		}
		return cmp.Or(
			all(links.Manifests, func(child ocispec.Descriptor) error { return r.checkManifest(ctx, path, child.Digest) }),
			all(links.Blobs(), func(blob ocispec.Descriptor) error { return r.checkBlob(ctx, path, blob) }),
		)
	})
}

func (r *Repository) checkBlob(ctx context.Context, path string, blob ocispec.Descriptor) error {
	return r.once("blob "+path+"@"+blob.Digest.String(), func() error {
		r.requests <- struct{}{}
		defer func() { <-r.requests }()
		present, err := r.client.HasBlob(ctx, path, blob)
		if err == nil && !present {
			err = ErrNotFound
		}
		return stored.MissingAsIncomplete(err, blob.Digest)
	})
}

func (r *Repository) checkTag(ctx context.Context, a Artifact) error {
	return r.once("tag "+r.Reference(a), func() error {
		manifest, err := r.manifestInTurn(ctx, a.Path, a.Tag)
		switch {
		case errors.Is(err, ErrNotFound):
			return registry.Errorf(ErrIncomplete, "the tag %s, by which kubeadm pulls %s, is missing; load the bundle again", a.Reference(), a.Digest)
		case err == nil && manifest.Digest != a.Digest:
			return registry.Errorf(ErrIncomplete, "kubeadm pulls %s by tag, and that is %s instead of %s; stm mirror verify gives the remedy", a.Reference(), manifest.Digest, a.Digest)
		}
		return err
	})
}

func (r *Repository) manifestInTurn(ctx context.Context, path, name string) (oci.Blob, error) {
	r.requests <- struct{}{}
	defer func() { <-r.requests }()
	return r.client.Manifest(ctx, path, name)
}

// once runs check unless it has passed before. Failures are not kept, as a load can fix them.
func (r *Repository) once(key string, check func() error) error {
	if _, passed := r.present.Load(key); passed {
		return nil
	}
	if err := check(); err != nil {
		return err
	}
	r.present.Store(key, struct{}{})
	return nil
}
