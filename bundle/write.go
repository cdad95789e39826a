package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/layouttar"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// WriteOptions configures WriteFile.
type WriteOptions struct {
	// Split, unless 0, is the most bytes in one file. The bundle then goes into the volumes PATH.001, PATH.002 and so on.
	Split int64
	// OnProgress may be nil.
	OnProgress func(Progress)
}

// WriteResult tells what WriteFile did.
type WriteResult struct {
	Files []string `json:"files"`
	// ResumedBytes were on disk already, and so were not downloaded again.
	ResumedBytes int64 `json:"resumedBytes"`
}

// WriteFile saves the bundle. Its files appear only once they are complete and on disk, and replace nothing but
// another bundle's. A download that fails or is killed leaves the folder PATH.partial, and the next goes on from that.
func (b *Bundle) WriteFile(ctx context.Context, path string, o WriteOptions) (*WriteResult, error) {
	blobs := b.ordered()
	layout, err := layouttar.Prepare(nil, bundleformat.Version, b.index, blobs)
	if err != nil {
		return nil, err
	}
	file, err := layouttar.CreateVolumes(layouttar.VolumeSpec{Path: path, ID: digest.FromBytes(b.index), Size: layout.Size, Limit: o.Split})
	if err != nil {
		return nil, err
	}
	w := &bundleWriter{Bundle: b, out: file, onProgress: o.OnProgress}
	for _, blob := range blobs {
		w.slots = append(w.slots, &slot{Descriptor: blob, out: file, offset: layout.Offsets[blob.Digest]})
	}
	result, err := w.write(ctx, blobs)
	if err != nil && b.remote {
		return nil, errors.Join(err, file.Close())
	} else if err != nil {
		return nil, errors.Join(err, file.Abandon())
	}
	return result, nil
}

type bundleWriter struct {
	*Bundle
	out        *layouttar.VolumeWriter
	slots      []*slot
	onProgress func(Progress)
}

// slot is the place of a blob in the file that is being written.
type slot struct {
	ocispec.Descriptor
	out    *layouttar.VolumeWriter
	offset int64
	// have is the number of bytes at its start that seem to be there. Only when that is all of them have they been checked.
	have int64
}

func (s *slot) section() *io.SectionReader { return io.NewSectionReader(s.out, s.offset, s.Size) }

func (s *slot) writer(from int64) io.Writer { return io.NewOffsetWriter(s.out, s.offset+from) }

func (w *bundleWriter) write(ctx context.Context, blobs []ocispec.Descriptor) (result *WriteResult, err error) {
	if _, err := layouttar.Prepare(w.out, bundleformat.Version, w.index, blobs); err != nil {
		return nil, err
	}
	step, concurrency := "Writing ", bundleformat.SourceConcurrency
	if w.remote {
		step, concurrency = "Downloading to ", registry.Concurrency
		if err := w.resume(ctx); err != nil {
			return nil, err
		}
	}
	var left int64
	for _, s := range w.slots {
		left += s.Size - s.have
	}
	meter, owners := bundleformat.StartMeter(w.onProgress, step+w.out.Name, left), w.owners()
	var q queue
	for _, s := range w.slots {
		q.add(&task{size: s.Size - s.have, run: func(ctx context.Context) error {
			if err := w.fill(ctx, s, meter); err != nil && w.remote {
				return fmt.Errorf("download %s: %w", owners[s.Digest], missingAtSource(err, s.Digest))
			} else if err != nil {
				return err
			}
			return nil
		}})
	}
	if err := q.run(ctx, concurrency); err != nil {
		return nil, err
	}
	result = &WriteResult{}
	for _, s := range w.slots {
		result.ResumedBytes += s.have
	}
	result.Files, err = w.out.Commit(ctx)
	return result, err
}

// owners names, for each blob, the first image that has it.
func (b *Bundle) owners() map[digest.Digest]string {
	owners := map[digest.Digest]string{}
	for _, n := range b.everyNode() {
		for _, blob := range slices.Concat(n.links.Blobs(), []ocispec.Descriptor{n.manifest.Descriptor}) {
			owners[blob.Digest] = cmp.Or(owners[blob.Digest], n.owner)
		}
	}
	return owners
}

func (w *bundleWriter) fill(ctx context.Context, s *slot, meter *bundleformat.Meter) error {
	if s.have == s.Size {
		return nil
	}
	// The content hides that it starts again, so the meter counts each byte once.
	return meter.WatchFrom(func(ctx context.Context, read func(io.Reader) error) error {
		if rest := w.blobs[s.Digest].Rest; s.have > 0 && rest != nil {
			if err := s.continued(rest(ctx, s.have), read); !errors.Is(err, oci.ErrCorrupt) {
				return err
			}
		}
		s.have = 0
		return w.checked(s.Descriptor)(ctx, func(r io.Reader) error { return read(io.TeeReader(r, s.writer(0))) })
	}, s.have)(ctx, oci.Discard)
}

// continued reads the whole blob, checked: what is on disk, and then the rest, which it writes behind that.
func (s *slot) continued(rest io.ReadCloser, read func(io.Reader) error) error {
	defer func() { _ = rest.Close() }()
	return read(oci.Verified(io.MultiReader(io.LimitReader(s.section(), s.have), io.TeeReader(rest, s.writer(s.have))), s.Descriptor))
}
