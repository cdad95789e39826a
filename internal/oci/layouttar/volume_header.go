package layouttar

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	magic         = "shturval-volume\n"
	formatVersion = 1
	headerSize    = 512

	minSize    = 4 << 10
	maxVolumes = 999
)

// Digests guard the content. This only has to tell, and quickly, which volume a medium has spoiled.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// shape is what the volumes of a set have in common.
type shape struct {
	FormatVersion int    `json:"formatVersion"`
	Set           string `json:"set"`
	// Size is that of the content, and Limit that of each file but the last.
	Size  int64 `json:"size"`
	Limit int64 `json:"limit"`
}

// header is stored as the magic line, JSON, zeros, and a checksum of those in the last four bytes.
type header struct {
	shape
	// Number counts from 1.
	Number   int    `json:"number"`
	Checksum uint32 `json:"crc32c"`
}

func (s shape) capacity() int64 { return s.Limit - headerSize }

func (s shape) count() int64 { return (s.Size-1)/s.capacity() + 1 }

func (s shape) check() error {
	switch {
	case s.Limit < minSize:
		return fmt.Errorf("a volume of %d bytes is too small; give a size with a unit, such as 700MB", s.Limit)
	case s.Size < 1 || s.count() > maxVolumes:
		return fmt.Errorf("%d bytes would take %d volumes, and the limit is %d; choose larger ones", s.Size, s.count(), maxVolumes)
	}
	return nil
}

// length is the number of content bytes in the volume.
func (h header) length() int64 { return min(h.capacity(), h.Size-int64(h.Number-1)*h.capacity()) }

func (h header) writeTo(w io.WriterAt) error {
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	block := make([]byte, headerSize-crc32.Size, headerSize)
	copy(block, magic+string(text)+"\n")
	_, err = w.WriteAt(binary.BigEndian.AppendUint32(block, crc32.Checksum(block, castagnoli)), 0)
	return err
}

var (
	errNoVolume  = errors.New("not a volume")
	errBadHeader = errors.New("the volume's header is damaged; copy that file again")
)

func readHeader(r io.ReaderAt) (header, error) {
	block := make([]byte, headerSize)
	if _, err := r.ReadAt(block, 0); err != nil && !errors.Is(err, io.EOF) {
		return header{}, err
	}
	body, sum := block[:headerSize-crc32.Size], block[headerSize-crc32.Size:]
	text, isVolume := bytes.CutPrefix(bytes.TrimRight(body, "\x00"), []byte(magic))
	var h header
	switch {
	case !isVolume:
		return header{}, errNoVolume
	case crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(sum), json.Unmarshal(text, &h) != nil:
		return header{}, errBadHeader
	case h.FormatVersion > formatVersion:
		return header{}, fmt.Errorf("the volume has format version %d, and this stm reads up to %d; use a newer stm", h.FormatVersion, formatVersion)
	case h.check() != nil || h.Number < 1 || int64(h.Number) > h.count():
		return header{}, errBadHeader
	}
	return h, nil
}
