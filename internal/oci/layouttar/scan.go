package layouttar

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
)

// maxTrailer allows for tar binaries that fill up a last record.
const maxTrailer = 1 << 20

// scan finds the files of a tar without reading them. It returns those before a fault too, as they tell what kind of file this is.
func scan(file io.ReaderAt, size int64) (map[string]*io.SectionReader, error) {
	files := map[string]*io.SectionReader{}
	whole := io.NewSectionReader(file, 0, size)
	archive := tar.NewReader(whole)
	var end int64
	for range maxEntries + 1 {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, checkEnd(file, end, size)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return files, truncated(size)
		case errors.Is(err, tar.ErrHeader):
			return files, Damaged(fmt.Errorf("the tar header at byte %d is invalid", end))
		case err != nil:
			return files, err
		}
		start, _ := whole.Seek(0, io.SeekCurrent) // Asking a section for its position cannot fail.
		if !checksumEndsAsUsual(file, start-blockSize) {
			return files, Damaged(fmt.Errorf("the tar header at byte %d is invalid", end))
		}
		if header.Typeflag == tar.TypeDir {
			end = start
			continue
		}
		name := path.Clean(header.Name)
		if header.Typeflag != tar.TypeReg || files[name] != nil {
			return files, Damaged(fmt.Errorf("%.100q is repeated or is not a plain file", name))
		}
		files[name] = io.NewSectionReader(file, start, header.Size)
		if header.Size > size-start-padding(header.Size) {
			return files, truncated(size)
		}
		end = start + header.Size + padding(header.Size)
		if err := checkZero(file, start+header.Size, end); err != nil {
			return files, err
		}
	}
	return files, fmt.Errorf("it holds more than the limit of %d files", maxEntries)
}

// checksumEndsAsUsual covers the two bytes of a header that its checksum does not, and that the tar reader skips.
func checksumEndsAsUsual(file io.ReaderAt, header int64) bool {
	const offset = 154
	var end [2]byte
	_, err := file.ReadAt(end[:], header+offset)
	return err == nil && string(end[:]) == "\x00 "
}

func checkEnd(file io.ReaderAt, end, size int64) error {
	switch {
	case size-end < endSize:
		return truncated(size)
	case size-end > maxTrailer:
		return Damaged(fmt.Errorf("the archive ends at byte %d, before the file does", end))
	}
	return checkZero(file, end, size)
}

func checkZero(file io.ReaderAt, from, to int64) error {
	data := make([]byte, to-from)
	if _, err := io.ReadFull(io.NewSectionReader(file, from, to-from), data); err != nil {
		return err
	}
	if i := slices.IndexFunc(data, func(b byte) bool { return b != 0 }); i >= 0 {
		return Damaged(fmt.Errorf("byte %d should be zero", from+int64(i)))
	}
	return nil
}

func truncated(size int64) error {
	return fmt.Errorf("the bundle is truncated: it breaks off after %d bytes; copy or download it again", size)
}

// Damaged words a fault in a file that is a bundle.
func Damaged(cause error) error {
	return fmt.Errorf("the bundle is damaged or was altered: %w; copy or download it again", cause)
}

// foreign explains a file that has no marker.
func foreign(file io.ReaderAt, files map[string]*io.SectionReader) error {
	start := make([]byte, blockSize)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	what := "it is not a tar archive"
	switch {
	case n == 0:
		what = "it is empty"
	case bytes.HasPrefix(start, []byte(markerFile)) && n < blockSize:
		return truncated(int64(n))
	case bytes.HasPrefix(start, []byte(markerFile)):
		return Damaged(errors.New("the first tar header is invalid"))
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return errors.New("the file is compressed with gzip, and a bundle is a plain tar; if it holds one, unpack it with gunzip first")
	case files["manifest.json"] != nil:
		what = "it looks like the output of docker save"
	case files["oci-layout"] != nil:
		what = "it is an OCI layout from another tool"
	case len(files) > 0:
		what = "it is some other tar archive"
	}
	return fmt.Errorf("not a release bundle: %s; bundles are made by stm bundle build", what)
}
