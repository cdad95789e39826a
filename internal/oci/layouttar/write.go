package layouttar

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Layout says where the blobs of an archive lie. Their sizes are known, so they can be filled in at once and in any order.
type Layout struct {
	Size    int64
	Offsets map[digest.Digest]int64
}

// Prepare writes all of an archive but the content of its blobs. With a nil file it only measures.
func Prepare(file io.WriterAt, formatVersion int, index []byte, blobs []ocispec.Descriptor) (Layout, error) {
	if len(index) > maxIndexSize || len(blobs)+3 > maxEntries {
		return Layout{}, fmt.Errorf("a bundle holds at most %d files and an index of %d MiB", maxEntries, maxIndexSize>>20)
	}
	mark, err := markerFor(formatVersion, index)
	if err != nil {
		return Layout{}, err
	}
	w := writer{file: file}
	w.add(markerFile, mark)
	w.add(ocispec.ImageLayoutFile, []byte(layoutJSON))
	w.add(ocispec.ImageIndexFile, index)
	offsets := make(map[digest.Digest]int64, len(blobs))
	for _, blob := range blobs {
		if blob.Size > maxBlobSize {
			return Layout{}, fmt.Errorf("blob %s is over the limit of %d GiB", blob.Digest, maxBlobSize>>30)
		}
		offsets[blob.Digest] = w.reserve(blobName(blob), blob.Size)
	}
	w.writeAt(make([]byte, endSize), w.end)
	return Layout{w.end + endSize, offsets}, w.err
}

// writer does nothing more after its first error.
type writer struct {
	file io.WriterAt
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
	w.writeAt(make([]byte, padding(size)), offset+size)
	w.end = offset + size + padding(size)
	return offset
}

func (w *writer) writeAt(data []byte, offset int64) {
	if w.err == nil && w.file != nil {
		_, w.err = w.file.WriteAt(data, offset)
	}
}
