package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Blob returns the content of a blob, checked against its descriptor as it is read. One that fails the check
// is read again, as the damage may have happened on the way.
func (c *Client) Blob(repository string, blob ocispec.Descriptor) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		for reads := 1; ; reads++ {
			r := c.OpenBlob(ctx, repository, blob, 0)
			err := read(oci.Verified(r, blob))
			if _ = r.Close(); !errors.Is(err, oci.ErrCorrupt) || reads == maxReads {
				return err
			}
			c.report(fmt.Errorf("blob %s has arrived damaged", blob.Digest), 0)
		}
	}
}

// OpenBlob gives the bytes of a blob from offset to its end, unverified. It sends nothing before
// the first Read, and goes on where it was after a failure that may pass. Close interrupts a Read.
func (c *Client) OpenBlob(ctx context.Context, repository string, blob ocispec.Descriptor, offset int64) io.ReadCloser {
	d := &download{client: c, repository: repository, blob: blob, offset: offset}
	d.ctx, d.cancel = context.WithCancel(ctx)
	if offset < 0 || offset > blob.Size {
		d.end = fmt.Errorf("offset %d is outside blob %s of %d bytes", offset, blob.Digest, blob.Size)
	} else if offset == blob.Size {
		d.end = io.EOF
	}
	return d
}

type download struct {
	client     *Client
	ctx        context.Context
	cancel     context.CancelFunc
	repository string
	blob       ocispec.Descriptor

	mu     sync.Mutex
	offset int64
	body   io.ReadCloser
	streak streak
	// exists means that the registry has served a byte of the blob.
	exists bool
	end    error
}

func (d *download) Read(p []byte) (n int, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for n == 0 && d.end == nil && len(p) > 0 {
		var err error
		if n, err = d.receive(p); n > 0 {
			d.offset, d.streak, d.exists = d.offset+int64(n), streak{moved: true}, true
		}
		if d.offset == d.blob.Size {
			d.hangUp()
			d.end = io.EOF
		} else if err != nil {
			d.hangUp()
			d.end = d.prepareRepeat(err)
		}
	}
	return n, d.end
}

func (d *download) receive(p []byte) (int, error) {
	if d.body == nil {
		if err := d.open(); err != nil {
			return 0, err
		}
	}
	return d.body.Read(p[:min(int64(len(p)), d.blob.Size-d.offset)])
}

// open always asks the registry, as the storage address that it gave before may have expired.
func (d *download) open() error {
	header := http.Header{}
	if d.offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	resp, err := d.client.getBlob(d.ctx, downloads, d.repository, d.blob, header) //nolint:bodyclose // hangUp closes it.
	if err != nil {
		return err
	}
	d.body = resp.Body
	var start int64
	if resp.StatusCode == http.StatusPartialContent {
		given := resp.Header.Get("Content-Range")
		if _, err := fmt.Sscanf(given, "bytes %d-", &start); err != nil || start < 0 || start > d.offset {
			return fmt.Errorf("registry %s was asked for blob %s from byte %d and sent the range %.60q", d.client.location.Host, d.blob.Digest, d.offset, given)
		}
	}
	_, err = io.CopyN(io.Discard, d.body, d.offset-start) // A server may ignore Range.
	return err
}

// prepareRepeat returns nil once it is time for another request, or else the download's error.
func (d *download) prepareRepeat(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	// distribution's cache goes on promising a blob that is gone, and no retry brings that back.
	if !d.exists && errors.Is(err, io.ErrUnexpectedEOF) {
		if err := d.client.probe(d.ctx, downloads, d.repository, d.blob); err != nil {
			return err
		}
		d.exists = true
	}
	return d.client.backOff(d.ctx, &d.streak, err)
}

func (d *download) hangUp() {
	if d.body != nil {
		_ = d.body.Close()
		d.body = nil
	}
}

func (d *download) Close() error {
	d.cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hangUp()
	d.end = http.ErrBodyReadAfterClose
	return nil
}
