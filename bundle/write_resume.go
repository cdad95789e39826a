package bundle

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/layouttar"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// A blob is written from its start into a file of zeros, so the file itself shows how far each one got.
// Nothing else is kept, and so nothing can disagree with the disk after a crash.

// zeroTail is the longest run of zeros that a complete blob is expected to end in.
const zeroTail = 64 << 10

// resume finds out what need not be downloaded.
func (w *bundleWriter) resume(ctx context.Context) error {
	used := w.out.Used
	err := w.out.Earlier(ctx, func(earlier *layouttar.Volumes) error {
		// What cannot be read as a bundle has nothing to offer.
		archive, _ := layouttar.Read(earlier, earlier.Size, bundleformat.Version)
		if archive == nil {
			return nil
		}
		used = true
		bundleformat.StartMeter(w.onProgress, "Taking over what an earlier download has", 0)
		return parallel.Each(ctx, localConcurrency, w.slots, func(ctx context.Context, s *slot) error { return s.takeOver(ctx, archive.Blobs[s.Digest]) })
	})
	if err != nil || !used {
		return err
	}
	bundleformat.StartMeter(w.onProgress, "Checking what is already on disk", 0)
	return parallel.Each(ctx, localConcurrency, w.slots, func(ctx context.Context, s *slot) error { return s.measure(ctx) })
}

// takeOver copies the blob from a bundle of other content, as when the map has changed since a download began.
func (s *slot) takeOver(ctx context.Context, earlier *io.SectionReader) error {
	if earlier == nil || earlier.Size() != s.Size {
		return nil
	}
	here, err := written(ctx, s.section())
	if err != nil {
		return err
	}
	there, err := written(ctx, earlier)
	if err != nil || there <= here {
		return err
	}
	return oci.Discard(io.TeeReader(oci.Cancellable(ctx, io.NewSectionReader(earlier, 0, there)), s.writer(0)))
}

func (s *slot) measure(ctx context.Context) (err error) {
	if s.have, err = written(ctx, s.section()); err != nil || s.Size-s.have > zeroTail {
		return err
	}
	switch err := sectionContent(s.Descriptor, s.section())(ctx, oci.Discard); {
	case err == nil:
		s.have = s.Size
	case !errors.Is(err, oci.ErrCorrupt):
		return err
	case s.have == s.Size:
		s.have = 0
	}
	return nil
}

var zeros [256 << 10]byte

// written returns the length without the zeros at the end.
func written(ctx context.Context, section *io.SectionReader) (int64, error) {
	buffer := make([]byte, min(section.Size(), int64(len(zeros))))
	for end := section.Size(); end > 0 && ctx.Err() == nil; end -= int64(len(buffer)) {
		buffer = buffer[:min(end, int64(len(buffer)))]
		start := end - int64(len(buffer))
		if _, err := section.ReadAt(buffer, start); err != nil {
			return 0, err
		}
		if !bytes.Equal(buffer, zeros[:len(buffer)]) {
			return start + int64(len(bytes.TrimRight(buffer, "\x00"))), nil
		}
	}
	return 0, ctx.Err()
}
