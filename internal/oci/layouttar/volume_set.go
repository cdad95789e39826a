package layouttar

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Volumes is the content of a whole file, or of all volumes of a set.
type Volumes struct {
	// Name is the file's, without a volume's number.
	Name string
	Size int64
	// PassedOver has, in the first set of those that were opened together, the other archives in their folders.
	PassedOver []string
	parts      []part
}

// part is one file. A whole file has no header.
type part struct {
	file   *os.File
	header *header
	// start and length locate the part's slice of the set in the file.
	start, length int64
	// finished marks a volume that a VolumeWriter has found under its final name.
	finished bool
}

func wholePart(file *os.File, size int64) part {
	return part{file: file, length: size}
}

func volumePart(file *os.File, h header) part {
	return part{file: file, header: &h, start: headerSize, length: h.length()}
}

func volumeName(name string, number int) string { return fmt.Sprintf("%s.%03d", name, number) }

// Split is true for a set of volumes.
func (s *Volumes) Split() bool { return s.parts[0].header != nil }

// Close closes all files.
func (s *Volumes) Close() (err error) {
	for _, p := range s.parts {
		if p.file != nil {
			err = errors.Join(err, p.file.Close())
		}
	}
	return err
}

// ReadAt reads across volumes.
func (s *Volumes) ReadAt(data []byte, offset int64) (int, error) {
	return s.across(data, offset, func(p *part, data []byte, offset int64) (int, error) { return p.file.ReadAt(data, offset) })
}

func (s *Volumes) across(data []byte, offset int64, do func(*part, []byte, int64) (int, error)) (done int, err error) {
	if offset < 0 {
		return 0, errors.New("negative offset")
	}
	for capacity := s.parts[0].length; done < len(data) && err == nil; {
		at := offset + int64(done)
		if at >= s.Size {
			return done, io.EOF
		}
		p, n := &s.parts[at/capacity], 0
		n, err = do(p, data[done:][:min(int64(len(data)-done), p.length-at%capacity)], p.start+at%capacity)
		done += n
	}
	return done, err
}

// Check reads every volume through watch, and names all that are damaged, so that one trip can replace them.
func (s *Volumes) Check(ctx context.Context, watch func(io.Reader) io.Reader) error {
	var faults []string
	for _, p := range s.parts {
		if p.header == nil {
			continue
		}
		if fault := p.fault(ctx, watch); fault != "" {
			faults = append(faults, fault)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.faulty(faults)
}

func (s *Volumes) faulty(faults []string) error {
	switch len(faults) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s: %s; only that file has to be copied again", s.Name, faults[0])
	}
	return fmt.Errorf("%s: %s; only those files have to be copied again", s.Name, strings.Join(faults, ", "))
}

// fault is "" for a volume that is intact.
func (p part) fault(ctx context.Context, watch func(io.Reader) io.Reader) string {
	switch sum, err := p.checksum(ctx, watch); {
	case err != nil:
		return p.header.describe(p.file.Name(), fmt.Sprintf("cannot be read (%v)", err))
	case sum != p.header.Checksum:
		return p.header.describe(p.file.Name(), "is damaged")
	}
	return ""
}

func (h header) describe(path, fault string) string {
	return fmt.Sprintf("volume %d of %d (%s) %s", h.Number, h.count(), path, fault)
}

func (p part) checksum(ctx context.Context, watch func(io.Reader) io.Reader) (uint32, error) {
	sum := crc32.New(castagnoli)
	err := oci.Discard(io.TeeReader(watch(oci.Cancellable(ctx, io.NewSectionReader(p.file, p.start, p.length))), sum))
	return sum.Sum32(), err
}

func unwatched(r io.Reader) io.Reader { return r }
