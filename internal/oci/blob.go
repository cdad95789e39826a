// Package oci handles content that is named by its digest, wherever it is kept:
// checking blobs, following manifests, and wrapping files as ordinary images.
package oci

import (
	"bytes"
	"context"
	_ "crypto/sha256" // go-digest supports only the algorithms that are linked in.
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// ErrCorrupt means that content does not match its digest or size.
var ErrCorrupt = errors.New("does not match its digest")

// Content passes the bytes of a blob to read, and does so again from the start if a transfer breaks off.
type Content func(ctx context.Context, read func(io.Reader) error) error

// Blob is content that is small enough to keep in memory.
type Blob struct {
	ocispec.Descriptor
	Data []byte
}

// NewBlob describes data.
func NewBlob(mediaType string, data []byte) Blob {
	return Blob{ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}, data}
}

// Content is the blob as a Content.
func (b Blob) Content(_ context.Context, read func(io.Reader) error) error {
	return read(bytes.NewReader(b.Data))
}

// Opened returns the content that open gives, checked against blob as it is read.
func Opened(blob ocispec.Descriptor, open func() (io.ReadCloser, error)) Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		r, err := open()
		if err != nil {
			return err
		}
		defer func() { _ = r.Close() }()
		return read(Verified(Cancellable(ctx, r), blob))
	}
}

// File returns the content of a file, checked against blob as it is read.
func File(blob ocispec.Descriptor, path string) Content {
	return Opened(blob, func() (io.ReadCloser, error) { return os.Open(path) })
}

// ReadAll reads a blob into memory. One over the limit is refused unread.
func ReadAll(ctx context.Context, blob ocispec.Descriptor, content Content, limit int64) (Blob, error) {
	if blob.Size > limit {
		return Blob{}, fmt.Errorf("blob %s is over the limit of %d MiB", blob.Digest, limit>>20)
	}
	out := Blob{Descriptor: blob}
	err := content(ctx, func(r io.Reader) (err error) {
		out.Data, err = io.ReadAll(r)
		return err
	})
	return out, err
}

// Discard reads to the end, which is how a verified reader is made to check its content.
func Discard(r io.Reader) error {
	buffer, _ := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// io.Discard itself would read 8 KiB at a time.
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{r}, buffer[:])
	return err
}

const bufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}
