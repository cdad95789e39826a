package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// PushBlob uploads a blob, in one request if the registry allows and else in chunks. It reads the
// content anew for each attempt, and passes over what the registry already holds.
func (c *Client) PushBlob(ctx context.Context, repository string, blob ocispec.Descriptor, content oci.Content) error {
	u := &upload{client: c, repository: repository, blob: blob, session: c.mounts.take(repository), chunk: blob.Size}
	u.inherited = u.session != nil
	defer u.abandon(ctx)
	for {
		var err error
		sourceErr := content(ctx, func(r io.Reader) error {
			s := &source{reader: r, size: blob.Size}
			if err = u.attempt(ctx, s); errors.Is(s.failure, oci.ErrCorrupt) {
				u.abandon(ctx) // It holds the damage, and the content may come again.
			}
			return s.failure
		})
		if sourceErr != nil || err == nil {
			return sourceErr // The registry is not to blame, and the source has had its own retries.
		}
		if err = u.prepareRepeat(ctx, err); errors.Is(err, ErrNotFound) {
			return fmt.Errorf("upload to %s: %w; check the address, and create the project or repository if the registry needs that", repository, err)
		} else if err != nil {
			return fmt.Errorf("upload %s to %s: %w", blob.Digest, repository, err)
		}
	}
}

// OpenUpload opens a session for the repository's next upload. It fails with ErrNotFound where a push creates no repository.
func (c *Client) OpenUpload(ctx context.Context, repository string) error {
	return c.retry(ctx, func() error {
		s, err := c.openSession(ctx, repository)
		if err == nil {
			c.mounts.keep(s)
		}
		return err
	})
}

// upload is the state of one blob across attempts.
type upload struct {
	client     *Client
	repository string
	blob       ocispec.Descriptor

	session *session
	// offset is how many bytes the session holds, unless unsure. furthest is the most that any has held.
	offset, furthest int64
	unsure           bool
	// inherited means that the session is from a mount or an earlier attempt, and may be spoilt.
	inherited bool
	stored    bool

	// chunk bounds this blob's request bodies, besides the limit that the client knows.
	chunk int64
	// sending is the size of the body under way. It is negative between bodies.
	sending int64
	// torn means that a body has broken off, perhaps at a limit whose 413 was lost in the reset.
	torn     bool
	setbacks setbacks
}

func (u *upload) attempt(ctx context.Context, s *source) error {
	u.sending = -1
	if !u.stored {
		if err := u.locate(ctx); err != nil {
			return err
		}
	}
	for !u.stored {
		if err := s.skipTo(u.offset); err != nil {
			return err
		}
		if err := u.step(ctx, s); err != nil {
			return err
		}
	}
	// Some readers give their verdict only at the end.
	return oci.Discard(s)
}

// locate finds a session and the offset to go on from.
func (u *upload) locate(ctx context.Context) error {
	if u.session != nil && (u.unsure || u.offset > 0) && u.client.bodies.onlyWhole() {
		u.abandon(ctx)
	}
	if u.session != nil && u.unsure {
		offset, err := u.client.received(ctx, u.session)
		switch {
		case errors.Is(u.client.explain(err), ErrUnreachable), ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case err != nil, offset > u.blob.Size:
			u.abandon(ctx)
		default:
			u.inherited = true
			u.advance(offset)
		}
	}
	if u.session != nil {
		return nil
	}
	s, err := u.client.openSession(ctx, u.repository)
	if err == nil {
		u.session, u.offset, u.unsure, u.inherited = s, 0, false, false
	}
	return err
}

// step sends the whole blob, its next chunk, or the empty request that ends a series of chunks.
func (u *upload) step(ctx context.Context, s *source) error {
	size := min(u.blob.Size-u.offset, u.chunk, u.client.bodies.most())
	if u.offset == 0 && u.client.bodies.onlyWhole() {
		size = u.blob.Size
	}
	last := size == u.blob.Size || size == 0
	r := u.request(size, last)
	r.part = &part{source: s, left: size}
	u.sending, u.unsure = size, true
	answer, err := u.client.call(ctx, r)
	r.part.detach()
	if err != nil {
		return err
	}
	u.client.bodies.accept(size)
	u.sending = -1
	if last {
		u.session, u.stored = nil, true
		return nil
	}
	if r.part.left > 0 {
		return io.ErrUnexpectedEOF // An answer that comes before the chunk's end cannot vouch for it.
	}
	u.client.bodies.chunked.CompareAndSwap(false, u.offset > 0)
	u.advance(u.offset + size)
	return u.client.follow(u.session, answer)
}

func (u *upload) request(size int64, last bool) request {
	r := u.session.request(http.MethodPatch)
	r.header.Set("Content-Type", "application/octet-stream")
	// Waiting for leave to send costs a round trip, but then a refusal is not lost in a reset.
	if size > smallestChunk && u.client.bodies.worthAsking(size, u.torn) {
		r.header.Set("Expect", "100-continue")
	}
	if !last {
		r.header.Set("Content-Range", fmt.Sprintf("%d-%d", u.offset, u.offset+size-1))
		return r
	}
	// The registry's own query stays as it is, since it may be signed.
	address := *r.address
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&digest="+url.QueryEscape(u.blob.Digest.String()), "&")
	r.method, r.address = http.MethodPut, &address
	return r
}

func (u *upload) advance(offset int64) {
	u.offset, u.unsure = offset, false
	if offset > u.furthest {
		u.furthest, u.setbacks = offset, setbacks{}
	}
}

func (u *upload) abandon(ctx context.Context) {
	// An interrupted run should end at once.
	if u.session != nil && ctx.Err() == nil {
		u.client.cancelSessions(ctx, u.session)
	}
	u.session = nil
}
