package oci

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Verified reads a blob from r. If the content is wrong it fails with ErrCorrupt and holds back
// the last bytes, so that a consumer who stops at the known size cannot take it for complete.
func Verified(r io.Reader, blob ocispec.Descriptor) io.Reader {
	v := &verifiedReader{reader: r, digest: blob.Digest, left: blob.Size}
	if v.end = Validate(blob); v.end == nil {
		v.verifier = blob.Digest.Verifier()
	}
	return v
}

// Validate checks a descriptor from outside, before its digest is used as a name.
func Validate(blob ocispec.Descriptor) error {
	if blob.Digest.Validate() != nil || blob.Digest.Algorithm() != digest.SHA256 || blob.Size < 0 {
		return fmt.Errorf("%.80q of size %d is not a valid SHA-256 descriptor", blob.Digest, blob.Size)
	}
	return nil
}

type verifiedReader struct {
	reader   io.Reader
	digest   digest.Digest
	verifier digest.Verifier
	left     int64
	end      error
}

func (v *verifiedReader) Read(p []byte) (int, error) {
	if v.end != nil {
		return 0, v.end
	}
	n, err := v.reader.Read(p[:min(int64(len(p)), v.left)])
	_, _ = v.verifier.Write(p[:n]) // A hash never fails.
	v.left -= int64(n)
	switch {
	case v.left == 0 && v.verifier.Verified():
		v.end = io.EOF
	case v.left == 0 || errors.Is(err, io.EOF):
		n, v.end = 0, fmt.Errorf("blob %s %w", v.digest, ErrCorrupt)
	default:
		v.end = err
	}
	return n, v.end
}

// Cancellable makes reading a local file stop when ctx ends.
func Cancellable(ctx context.Context, r io.Reader) io.Reader {
	return ReaderFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return r.Read(p)
	})
}

// ReaderFunc is a function that serves as an io.Reader.
type ReaderFunc func(p []byte) (int, error)

func (f ReaderFunc) Read(p []byte) (int, error) { return f(p) }
