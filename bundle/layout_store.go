package bundle

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// memoryStore is a tagStore without a referrers API. Its lock is for while it is filled.
type memoryStore struct {
	mu           sync.Mutex
	repositories map[string]*memoryRepository
}

type memoryRepository struct {
	// manifests has each under its tags and its digest.
	manifests map[string]oci.Blob
	blobs     map[digest.Digest]LaidOutBlob
}

func (s *memoryStore) at(path string) *memoryRepository {
	if s.repositories[path] == nil {
		s.repositories[path] = &memoryRepository{map[string]oci.Blob{}, map[digest.Digest]LaidOutBlob{}}
	}
	return s.repositories[path]
}

func (r *memoryRepository) manifest(name string) (manifest oci.Blob, found bool) {
	if r != nil {
		manifest, found = r.manifests[name]
	}
	return manifest, found
}

func (r *memoryRepository) tags() []string {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.manifests)), func(name string) bool { return strings.Contains(name, ":") })
}

func (s *memoryStore) Manifest(_ context.Context, path, name string) (oci.Blob, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if manifest, found := s.repositories[path].manifest(name); found {
		return manifest, nil
	}
	return oci.Blob{}, ErrNotFound
}

func (s *memoryStore) Tags(_ context.Context, path string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.repositories[path].tags(), nil
}

func (*memoryStore) Referrers(context.Context, string, digest.Digest) ([]ocispec.Descriptor, error) {
	return nil, nil
}

func (s *memoryStore) HasBlob(_ context.Context, path string, blob ocispec.Descriptor) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.at(path).blobs[blob.Digest]
	return found, nil
}

// PushBlob is for the configuration of merged signatures.
func (s *memoryStore) PushBlob(ctx context.Context, path string, descriptor ocispec.Descriptor, content oci.Content) error {
	blob, err := oci.ReadAll(ctx, descriptor, content, oci.MaxManifestSize)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at(path).blobs[blob.Digest] = LaidOutBlob{io.NewSectionReader(bytes.NewReader(blob.Data), 0, blob.Size), blob.Content}
	return err
}

func (s *memoryStore) PushManifest(ctx context.Context, path, tag string, manifest oci.Blob) error {
	return s.TagManifest(ctx, path, tag, manifest)
}

func (s *memoryStore) TagManifest(_ context.Context, path, tag string, manifest oci.Blob) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at(path).manifests[tag], s.at(path).manifests[manifest.Digest.String()] = manifest, manifest
	return nil
}
