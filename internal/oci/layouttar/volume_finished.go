package layouttar

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
)

func (w *VolumeWriter) addFinished(h header) error {
	file, err := os.Open(finalName(w.spec.Path, &h))
	if err != nil {
		return err
	}
	p := volumePart(file, h)
	p.finished = true
	if w.parts = append(w.parts, p); p.sizeFault() != "" {
		return w.unfinish(&w.parts[len(w.parts)-1])
	}
	return nil
}

// ReadAt reads across volumes. It is safe for concurrent use.
func (w *VolumeWriter) ReadAt(data []byte, offset int64) (int, error) {
	w.swapping.RLock()
	defer w.swapping.RUnlock()
	return w.Volumes.ReadAt(data, offset)
}

// writePart never writes to a finished volume, which a run that fails would leave damaged.
func (w *VolumeWriter) writePart(p *part, data []byte, offset int64) (int, error) {
	w.swapping.RLock()
	file, finished := p.file, p.finished
	unchanged := finished && has(file, data, offset)
	w.swapping.RUnlock()
	if unchanged {
		return len(data), nil
	} else if !finished {
		return file.WriteAt(data, offset)
	}
	if err := w.unfinish(p); err != nil {
		return 0, err
	}
	return w.writePart(p, data, offset)
}

func has(file *os.File, data []byte, offset int64) bool {
	there := make([]byte, len(data))
	_, err := file.ReadAt(there, offset)
	return err == nil && bytes.Equal(there, data)
}

// unfinish goes on with a copy in place of a finished volume.
func (w *VolumeWriter) unfinish(p *part) error {
	w.swapping.Lock()
	defer w.swapping.Unlock()
	if !p.finished {
		return nil
	}
	file, err := os.OpenFile(finalName(filepath.Join(w.dir, w.id), p.header), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	size := headerSize + p.header.length()
	if _, err = io.Copy(file, io.NewSectionReader(p.file, 0, size)); err == nil {
		err = file.Truncate(size)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	_ = p.file.Close() // It was only read.
	p.file, p.finished = file, false
	return nil
}
