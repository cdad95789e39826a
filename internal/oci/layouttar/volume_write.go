package layouttar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"
)

// VolumeSpec describes content that is to be written.
type VolumeSpec struct {
	Path string
	// ID must differ between any two contents.
	ID   digest.Digest
	Size int64
	// Limit is the size of a volume. With 0, the content is one whole file.
	Limit int64
}

// VolumeWriter fills a set in any order. Its files lie in the folder PATH.partial until Commit, and
// another VolumeWriter for the same VolumeSpec goes on with them. What was never written reads as zeros.
// A finished volume of the same set is read where it lies, and copied into that folder once it has to change.
type VolumeWriter struct {
	*Volumes
	// Used is true if some file was there before.
	Used bool

	spec VolumeSpec
	// repairing is true if some volumes of this set are finished.
	repairing bool
	dir, id   string
	lock      *flock.Flock
	// swapping is held for writing while a finished volume is exchanged for its copy.
	swapping sync.RWMutex
	behind   writeBehind
}

// CreateVolumes prepares the files of a set, or takes up those that are there.
func CreateVolumes(spec VolumeSpec) (*VolumeWriter, error) {
	w := &VolumeWriter{Volumes: &Volumes{Name: spec.Path, Size: spec.Size}, spec: spec, dir: spec.Path + ".partial"}
	w.id = digest.FromString(fmt.Sprint(spec.ID, " ", spec.Limit)).Encoded()[:32]
	headers, err := w.headers()
	if err != nil {
		return nil, err
	}
	w.repairing = slices.ContainsFunc(headers, func(h *header) bool { return w.finished(h) != nil })
	for _, h := range headers {
		// Among finished volumes of this very set, a file that is not one is a volume that has lost its header.
		if path := finalName(spec.Path, h); !w.repairing && !replaceable(path) {
			return nil, fmt.Errorf("%s exists and is not a bundle, so it is left alone; choose another name", path)
		}
	}
	if err := w.enter(); err != nil {
		return nil, err
	}
	for _, h := range headers {
		if err := w.addPart(h); err != nil && w.Used {
			return nil, errors.Join(err, w.Close())
		} else if err != nil {
			return nil, errors.Join(err, w.Abandon())
		}
	}
	return w, nil
}

// finished returns the header of a volume that is already under its name, or nil.
func (w *VolumeWriter) finished(h *header) *header {
	if there, err := headerOf(finalName(w.spec.Path, h)); h != nil && err == nil && there.shape == h.shape && there.Number == h.Number {
		return &there
	}
	return nil
}

// headers has one nil for a whole file.
func (w *VolumeWriter) headers() ([]*header, error) {
	if w.spec.Limit == 0 {
		return []*header{nil}, nil
	}
	s := shape{formatVersion, w.id, w.spec.Size, w.spec.Limit}
	if err := s.check(); err != nil {
		return nil, err
	}
	headers := make([]*header, s.count())
	for i := range headers {
		headers[i] = &header{shape: s, Number: i + 1}
	}
	return headers, nil
}

func finalName(path string, h *header) string {
	if h == nil {
		return path
	}
	return volumeName(path, h.Number)
}

func replaceable(path string) bool {
	// Why a path cannot be looked at comes out when it is written to.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err != nil || info.Mode().IsRegular()
	}
	ours, _ := isOurs(path)
	return ours
}

func (w *VolumeWriter) enter() error {
	if err := os.Mkdir(w.dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("write %s: %w", w.spec.Path, errors.Unwrap(err))
	}
	w.lock = flock.New(filepath.Join(w.dir, "lock"))
	// Some network file systems have no locks, and go without.
	if locked, err := w.lock.TryLock(); err == nil && !locked {
		return fmt.Errorf("another process is writing %s; wait for it, or choose another name", w.spec.Path)
	}
	return nil
}

func (w *VolumeWriter) addPart(h *header) error {
	path := finalName(filepath.Join(w.dir, w.id), h)
	_, err := os.Stat(path)
	there := w.finished(h)
	if w.Used = w.Used || err == nil || there != nil; err != nil && there != nil {
		return w.addFinished(*there)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if h == nil {
		w.parts = append(w.parts, wholePart(file, w.Size))
		return file.Truncate(w.Size)
	}
	w.parts = append(w.parts, volumePart(file, *h))
	return cmp.Or(h.writeTo(file), file.Truncate(headerSize+h.length()))
}

func headerOf(path string) (header, error) {
	file, err := os.Open(path)
	if err != nil {
		return header{}, err
	}
	defer func() { _ = file.Close() }()
	return readHeader(file)
}

// WriteAt writes across volumes. It is safe for concurrent use.
func (w *VolumeWriter) WriteAt(data []byte, offset int64) (int, error) {
	n, err := w.across(data, offset, w.writePart)
	w.behind.wrote(n, w.sync)
	return n, err
}

func (w *VolumeWriter) sync() (err error) {
	w.swapping.RLock()
	defer w.swapping.RUnlock()
	for i := range w.parts {
		if p := &w.parts[i]; !p.finished {
			err = cmp.Or(err, p.file.Sync())
		}
	}
	return err
}

// Commit makes the files durable, gives them their names and returns those. After a failure, call Close or Abandon.
func (w *VolumeWriter) Commit(ctx context.Context) ([]string, error) {
	var paths []string
	for i := range w.parts {
		paths = append(paths, finalName(w.spec.Path, w.parts[i].header))
		if err := w.seal(ctx, &w.parts[i]); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(w.behind.wait(), w.sync(), w.Volumes.Close()); err != nil {
		return nil, err
	}
	for i, p := range w.parts {
		if err := os.Rename(p.file.Name(), paths[i]); err != nil {
			return nil, err
		}
	}
	return paths, errors.Join(w.removeSurplus(), w.removeAttempts(func(string) bool { return true }), w.Abandon())
}

func (w *VolumeWriter) seal(ctx context.Context, p *part) error {
	if p.header == nil {
		return nil
	}
	sum, err := p.checksum(ctx, unwatched)
	if err != nil || p.finished && sum == p.header.Checksum {
		return err
	}
	if err := w.unfinish(p); err != nil {
		return err
	}
	p.header.Checksum = sum
	return p.header.writeTo(p.file)
}

// removeSurplus removes what is left of the bundle that this one has replaced: its whole file, or its further volumes.
func (w *VolumeWriter) removeSurplus() (err error) {
	first := 1
	if w.Split() {
		first += len(w.parts)
		if ours, _ := isOurs(w.spec.Path); ours {
			err = os.Remove(w.spec.Path)
		}
	}
	for number := first; number <= maxVolumes; number++ {
		// What cannot be read as a volume has the number 0.
		if h, _ := headerOf(volumeName(w.spec.Path, number)); h.Number == number {
			err = errors.Join(err, os.Remove(volumeName(w.spec.Path, number)))
		}
	}
	return err
}

// Close keeps the unfinished files for a later VolumeWriter.
func (w *VolumeWriter) Close() error {
	w.closeParts()
	return w.lock.Unlock()
}

func (w *VolumeWriter) closeParts() {
	_, _ = w.behind.wait(), w.Volumes.Close() // What did not reach the disk is noticed by whoever goes on.
}

// Abandon is Close, and removes the unfinished files of this set.
func (w *VolumeWriter) Abandon() error {
	w.closeParts() // Windows removes no file that is open.
	err := errors.Join(w.removeAttempts(func(id string) bool { return id == w.id }), w.lock.Unlock())
	// The folder stays if somebody has put anything else there.
	_, _ = os.Remove(w.lock.Path()), os.Remove(w.dir)
	return err
}
