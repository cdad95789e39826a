package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	largestChunk  = 64 << 20
	smallestChunk = 64 << 10
	// ordinaryChunk is as small as a poor link alone makes chunks, as ECR wants 5 MiB or more.
	ordinaryChunk = 8 << 20

	maxSetbacks = 3
)

// setbacks counts what has gone wrong with an upload since it last got further than ever.
type setbacks struct {
	streak                  streak
	expiries, losses, tears int
}

// prepareRepeat adapts an upload to a failure. It returns nil once it is time for another attempt.
func (u *upload) prepareRepeat(ctx context.Context, err error) error {
	c, status := u.client, statusOf(err)
	switch {
	case u.sending < 0 || ctx.Err() != nil:
	case u.chunkRefused(status):
		c.bodies.stopChunking()
		u.abandon(ctx)
		c.report(fmt.Errorf("registry %s takes no upload in chunks (%d); going on with whole blobs", c.location.Host, status), 0)
		return nil
	case status == http.StatusRequestEntityTooLarge && u.sending > smallestChunk && !c.bodies.onlyWhole():
		c.bodies.refuse(u.sending)
		u.setbacks.streak = streak{}
		c.report(fmt.Errorf("registry %s limits request bodies (413); going on in chunks of %d KiB", c.location.Host, c.bodies.most()>>10), 0)
		return nil
	case status == http.StatusExpectationFailed && u.setbacks.losses < maxSetbacks:
		u.setbacks.losses++
		c.bodies.stopAsking()
		c.report(c.explain(err), 0)
		return nil
	case status == http.StatusUnauthorized, errors.Is(err, errResend):
		return u.afterExpiry()
	case status == http.StatusNotFound, status == http.StatusRequestedRangeNotSatisfiable, status == http.StatusBadRequest && u.inherited:
		return u.afterLoss(ctx, err)
	case errors.Is(c.explain(err), ErrUnreachable) && status != http.StatusTooManyRequests:
		u.afterTear()
	}
	return c.backOff(ctx, &u.setbacks.streak, err)
}

// chunkRefused is false where chunks have worked or are the only way, and where the fault may lie with a session that was torn.
func (u *upload) chunkRefused(status int) bool {
	spoilt := u.inherited && (status == http.StatusBadRequest || status == http.StatusRequestedRangeNotSatisfiable) && u.setbacks.losses == 0
	chunk := u.sending > 0 && u.sending < u.blob.Size
	return chunk && refusesRequest(status) && !spoilt && !u.client.bodies.chunked.Load() && u.client.bodies.most() >= u.blob.Size
}

// takesOnlyWhole is true for Google Artifact Registry.
func takesOnlyWhole(host string) bool {
	return strings.HasSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".pkg.dev")
}

// afterExpiry repeats with the new token. Behind a proxy that takes in a whole body before the registry
// sees its token, only a body that is sent within a token's life can pass.
func (u *upload) afterExpiry() error {
	host := u.client.location.Host
	if u.setbacks.expiries++; u.setbacks.expiries > 1 && u.sending > smallestChunk && !u.client.bodies.onlyWhole() {
		u.chunk = chunkBelow(u.sending)
	} else if u.setbacks.expiries > maxSetbacks {
		return Errorf(ErrUnauthorized, "registry %s opens uploads, and then refuses or redirects their content; check the credentials, their permissions and the registry's proxy", host)
	}
	u.client.report(fmt.Errorf("registry %s wants an upload sent again, as when a token has expired", host), 0)
	return nil
}

func (u *upload) afterLoss(ctx context.Context, err error) error {
	c := u.client
	u.abandon(ctx)
	// The cause is not wrapped: its 404 would read as a missing repository.
	lost := fmt.Errorf("registry %s lost an upload: %s", c.location.Host, c.explain(err).Error())
	if u.setbacks.losses++; u.setbacks.losses > maxSetbacks {
		return fmt.Errorf("%w; if it has several replicas, they must share their storage and their HTTP secret", lost)
	}
	c.report(lost, 0)
	return nil
}

// afterTear makes the bodies smaller if they may be over a limit, or too long for the link to stay up.
func (u *upload) afterTear() {
	u.torn = true
	u.setbacks.tears++
	if u.sending > smallestChunk && u.client.bodies.suspect(u.sending) || u.sending > ordinaryChunk && u.setbacks.tears > 1 {
		u.chunk = chunkBelow(u.sending)
	}
}

// chunkBelow returns the next power of two below a size that failed.
func chunkBelow(size int64) int64 {
	return min(int64(1)<<(bits.Len64(uint64(size-1))-1), largestChunk)
}

// bodyLimit is what a client has learnt about the request bodies that its registry takes.
type bodyLimit struct {
	mu sync.Mutex
	// limit is 0 until a body has been refused. passed is the largest that was taken.
	limit, passed int64
	// noExpect means that a proxy does not know the Expect header.
	noExpect bool
	// whole means that a blob must be sent in one request.
	whole bool
	// chunked means that a chunk after the first has been taken.
	chunked atomic.Bool
}

func (b *bodyLimit) onlyWhole() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.whole
}

func (b *bodyLimit) stopChunking() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole = true
}

func (b *bodyLimit) most() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limit == 0 {
		return math.MaxInt64
	}
	return b.limit
}

func (b *bodyLimit) accept(size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.passed = max(b.passed, size)
}

func (b *bodyLimit) refuse(size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if smaller := chunkBelow(size); b.limit == 0 || smaller < b.limit {
		b.limit = smaller
	}
}

// suspect reports whether there is a limit, and a size is not known to be within it.
func (b *bodyLimit) suspect(size int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit > 0 && size > b.passed
}

func (b *bodyLimit) worthAsking(size int64, torn bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.noExpect && size > b.passed && (torn || b.limit > 0)
}

func (b *bodyLimit) stopAsking() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.noExpect = true
}
