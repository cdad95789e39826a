package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// neededBlob is a blob and the repositories that must serve it.
type neededBlob struct {
	ocispec.Descriptor
	paths []string
}

// blobs has the largest first, so that no long read is left to run alone at the end.
func (g graph) blobs() []*neededBlob {
	byDigest := map[digest.Digest]*neededBlob{}
	for _, p := range slices.SortedFunc(maps.Keys(g), comparePlaces) {
		for _, descriptor := range g[p].links.Blobs() {
			blob := cmp.Or(byDigest[descriptor.Digest], &neededBlob{Descriptor: descriptor})
			if !slices.Contains(blob.paths, p.path) {
				blob.paths = append(blob.paths, p.path)
			}
			byDigest[blob.Digest] = blob
		}
	}
	return slices.SortedFunc(maps.Values(byDigest), func(a, b *neededBlob) int { return cmp.Compare(b.Size, a.Size) })
}

func totalSize(blobs []*neededBlob) (size int64) {
	for _, blob := range blobs {
		size += blob.Size
	}
	return size
}

// checkBlobs returns what is wrong, by place.
func (m *Mirror) checkBlobs(ctx context.Context, blobs []*neededBlob, quick bool) (map[place]error, error) {
	step, total := "Hashing the blobs", totalSize(blobs)
	if quick {
		step, total = "Looking for the blobs", 0
	}
	progress := bundleformat.StartMeter(m.report, step, total)
	results, err := parallel.Gather(ctx, registry.Concurrency, blobs, func(ctx context.Context, blob *neededBlob) (map[place]error, error) {
		return m.checkBlob(ctx, blob, quick, progress)
	})
	faults := map[place]error{}
	for _, result := range results {
		maps.Copy(faults, result)
	}
	return faults, err
}

// checkBlob hashes a blob in the first repository that serves it, as a registry stores it once for all.
func (m *Mirror) checkBlob(ctx context.Context, blob *neededBlob, quick bool, progress *bundleformat.Meter) (map[place]error, error) {
	var furthest int64
	hash := func(r io.Reader) error { return oci.Discard(progress.Count(ctx, r, &furthest)) }
	faults := map[place]error{}
	hashed, damage := quick, error(nil)
	for _, path := range blob.paths {
		var fault error
		if hashed {
			fault = cmp.Or(m.lookFor(ctx, path, blob.Descriptor), damage)
		} else if fault = m.client.Blob(path, blob.Descriptor)(ctx, hash); fault == nil || errors.Is(fault, oci.ErrCorrupt) {
			hashed, damage = true, fault
		}
		if err := m.outage(ctx, fault); err != nil {
			return nil, err
		}
		faults[place{path, blob.Digest}] = fault
	}
	if !quick {
		progress.Advance(ctx, blob.Size, &furthest)
	}
	return faults, nil
}

func (m *Mirror) lookFor(ctx context.Context, path string, blob ocispec.Descriptor) error {
	present, err := m.client.HasBlob(ctx, path, blob)
	if err == nil && !present {
		return registry.ErrNotFound
	}
	return err
}
