package layouttar

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Prepare writes all of an archive but the content of its blobs, and returns the offset at which each
// belongs. Their sizes are known, so the caller can fill them in at once and in any order.
func Prepare(file *os.File, formatVersion int, index []byte, blobs []ocispec.Descriptor) (map[digest.Digest]int64, error) {
	if len(index) > maxIndexSize || len(blobs)+3 > maxEntries {
		return nil, fmt.Errorf("a bundle holds at most %d files and an index of %d MiB", maxEntries, maxIndexSize>>20)
	}
	mark, err := markerFor(formatVersion, index)
	if err != nil {
		return nil, err
	}
	w := writer{file: file}
	w.add(markerFile, mark)
	w.add(ocispec.ImageLayoutFile, []byte(layoutJSON))
	w.add(ocispec.ImageIndexFile, index)
	offsets := make(map[digest.Digest]int64, len(blobs))
	for _, blob := range blobs {
		offsets[blob.Digest] = w.reserve(blobName(blob), blob.Size)
	}
	w.writeAt(make([]byte, endSize), w.end)
	return offsets, w.err
}

// writer does nothing more after its first error.
type writer struct {
	file *os.File
	end  int64
	err  error
}

func (w *writer) add(name string, data []byte) {
	w.writeAt(data, w.reserve(name, int64(len(data))))
}

func (w *writer) reserve(name string, size int64) (offset int64) {
	var header bytes.Buffer
	if w.err == nil {
		w.err = tar.NewWriter(&header).WriteHeader(oci.Header(name, 0o644, size))
	}
	w.writeAt(header.Bytes(), w.end)
	offset = w.end + int64(header.Len())
	w.end = offset + size + padding(size)
	return offset
}

func (w *writer) writeAt(data []byte, offset int64) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(data, offset)
	}
}
