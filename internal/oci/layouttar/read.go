package layouttar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Archive is a bundle file, read in place.
type Archive struct {
	Index []byte
	// Blobs have not been checked against their digests.
	Blobs map[digest.Digest]*io.SectionReader
}

// Read checks the structure of an archive and finds its blobs.
func Read(file io.ReaderAt, size int64, formatVersion int) (*Archive, error) {
	files, scanErr := scan(file, size)
	if files[markerFile] == nil {
		return nil, foreign(file, files)
	}
	// A later format may break any other rule, so its version is the first thing to report.
	mark, markErr := small(files, markerFile)
	var parsed marker
	if json.Unmarshal(mark, &parsed) == nil && parsed.FormatVersion > formatVersion {
		return nil, fmt.Errorf("the bundle has format version %d, and this stm reads up to %d; use a newer stm", parsed.FormatVersion, formatVersion)
	}
	if scanErr != nil {
		return nil, scanErr
	}
	layout, layoutErr := small(files, ocispec.ImageLayoutFile)
	index, indexErr := small(files, ocispec.ImageIndexFile)
	wanted, err := markerFor(formatVersion, index)
	switch err := cmp.Or(markErr, layoutErr, indexErr, err); {
	case err != nil:
		return nil, err
	case !bytes.Equal(mark, wanted):
		return nil, Damaged(errors.New("index.json does not match its recorded digest"))
	case string(layout) != layoutJSON:
		return nil, Damaged(errors.New("oci-layout has changed"))
	}
	blobs, err := blobsIn(files)
	return &Archive{Index: index, Blobs: blobs}, err
}

// small reads one of the files that describe the layout, and takes it off the list.
func small(files map[string]*io.SectionReader, name string) ([]byte, error) {
	file := files[name]
	delete(files, name)
	switch {
	case file == nil:
		return nil, Damaged(fmt.Errorf("%s is missing", name))
	case file.Size() > maxIndexSize:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxIndexSize>>20)
	}
	return io.ReadAll(file)
}

func blobsIn(files map[string]*io.SectionReader) (map[digest.Digest]*io.SectionReader, error) {
	blobs := make(map[digest.Digest]*io.SectionReader, len(files))
	for name, file := range files {
		encoded, ok := strings.CutPrefix(name, blobsDir)
		if !ok || digest.SHA256.Validate(encoded) != nil {
			return nil, Damaged(fmt.Errorf("%.100q does not belong in it", name))
		}
		blobs[digest.NewDigestFromEncoded(digest.SHA256, encoded)] = file
	}
	return blobs, nil
}
