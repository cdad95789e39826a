// Package layouttar reads and writes the file that a bundle is: an OCI image layout in an
// uncompressed tar. Every byte of it is either covered by a checksum or has a known value.
package layouttar

import (
	"encoding/json"
	"io"
	"path"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	// markerFile comes first. It tells a bundle from other layouts, and guards index.json, which no digest names.
	markerFile = "shturval-bundle.json"
	layoutJSON = `{"imageLayoutVersion":"1.0.0"}`
	blobsDir   = "blobs/sha256/"

	blockSize = 512
	// endSize is the two zero blocks that close a tar.
	endSize = 2 * blockSize

	maxIndexSize = 16 << 20
	maxEntries   = 200_000
	maxBlobSize  = 1 << 40
)

type marker struct {
	FormatVersion int           `json:"formatVersion"`
	Index         digest.Digest `json:"index"`
}

func markerFor(formatVersion int, index []byte) ([]byte, error) {
	return json.Marshal(marker{formatVersion, digest.FromBytes(index)})
}

// startsLikeBundle reports whether a file begins with the marker's tar header.
func startsLikeBundle(file io.ReaderAt) bool {
	start := make([]byte, len(markerFile))
	_, err := file.ReadAt(start, 0)
	return err == nil && string(start) == markerFile
}

func blobName(blob ocispec.Descriptor) string { return path.Join(blobsDir, blob.Digest.Encoded()) }

func padding(size int64) int64 { return -size & (blockSize - 1) }
