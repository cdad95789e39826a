package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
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
	progress := &meter{report: m.report, state: bundle.Progress{Step: "Hashing the blobs", Total: totalSize(blobs)}}
	if quick {
		progress.state = bundle.Progress{Step: "Looking for the blobs"}
	}
	m.report(progress.state)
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
func (m *Mirror) checkBlob(ctx context.Context, blob *neededBlob, quick bool, progress *meter) (map[place]error, error) {
	faults, advance := map[place]error{}, progress.part()
	hashed, damage := quick, error(nil)
	for _, path := range blob.paths {
		var fault error
		if hashed {
			fault = cmp.Or(m.lookFor(ctx, path, blob.Descriptor), damage)
		} else if fault = m.hash(ctx, path, blob.Descriptor, advance); fault == nil || errors.Is(fault, oci.ErrCorrupt) {
			hashed, damage = true, fault
		}
		if err := m.outage(ctx, fault); err != nil {
			return nil, err
		}
		faults[place{path, blob.Digest}] = fault
	}
	if !quick {
		advance(blob.Size)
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

func (m *Mirror) hash(ctx context.Context, path string, blob ocispec.Descriptor, advance func(position int64)) error {
	return m.client.Blob(path, blob)(ctx, func(r io.Reader) error {
		var position int64
		return oci.Discard(oci.ReaderFunc(func(p []byte) (int, error) {
			n, err := r.Read(p)
			position += int64(n)
			advance(position)
			return n, err
		}))
	})
}

// meter adds up the progress of blobs that are read at once.
type meter struct {
	mu     sync.Mutex
	report func(bundle.Progress)
	state  bundle.Progress
}

// part returns a function that takes the position in one blob. Bytes that are read again count once.
func (m *meter) part() func(position int64) {
	var furthest int64
	return func(position int64) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if position > furthest {
			m.state.Done += position - furthest
			furthest = position
			m.report(m.state)
		}
	}
}
