package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// release is what lies under a release's tag.
type release struct {
	version string
	// at has no digest if the tag leads nowhere.
	at place
	// content is nil if it cannot be read.
	content *bundle.Release
	// fault says why a cluster would not accept it. With a fault, content is only what the registry claims.
	fault error
}

func (r release) artifacts() []bundle.Artifact {
	if r.content == nil {
		return nil
	}
	return r.content.Artifacts
}

// roots returns the release's own manifest and those that it names.
func (r release) roots() []place {
	if r.at.digest == "" {
		return nil
	}
	roots := []place{r.at}
	for _, a := range r.artifacts() {
		roots = append(roots, placeOf(a))
	}
	return roots
}

func (r release) kubeadmImages() []bundle.Image {
	if r.content == nil || r.content.Kubernetes == nil {
		return nil
	}
	return r.content.Kubernetes.Images
}

// releases reads every release, oldest first.
func (m *Mirror) releases(ctx context.Context, keys bundle.Keys) ([]release, error) {
	m.step("Reading the releases in %s", m.location())
	versions, err := m.versions(ctx)
	if err != nil {
		return nil, err
	}
	return parallel.Gather(ctx, registry.Concurrency, versions, func(ctx context.Context, version string) (release, error) {
		r := release{version: version, at: place{path: names.ReleasePath}}
		r.content, r.at.digest, r.fault = m.repository.Release(ctx, version, keys)
		if r.fault != nil && !errors.Is(r.fault, registry.ErrUnreachable) {
			if err := m.readUntrusted(ctx, &r); errors.Is(err, registry.ErrUnreachable) || errors.Is(err, registry.ErrUnauthorized) {
				r.fault = fmt.Errorf("release %s in %s: %w", version, m.location(), err)
			}
		}
		return r, m.outage(ctx, r.fault)
	})
}

// readUntrusted fills in as much of a release as can be read without its signature.
func (m *Mirror) readUntrusted(ctx context.Context, r *release) error {
	blob, err := m.client.Manifest(ctx, r.at.path, r.version)
	if err != nil {
		return err
	}
	r.at.digest = blob.Digest
	data, err := stored.File(ctx, stored.In(m.client, r.at.path), blob, names.ReleaseFile)
	if err != nil {
		return err
	}
	var content bundle.Release
	if err := json.Unmarshal(data, &content); err != nil {
		return err
	}
	for _, a := range content.Artifacts {
		if !registry.ValidPath(a.Path) || names.HoldsDocuments(a.Path) || a.Digest.Validate() != nil {
			return fmt.Errorf("%.200q is not a valid name for an artifact", a.Reference())
		}
	}
	r.content = &content
	return nil
}
