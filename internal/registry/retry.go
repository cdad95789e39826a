package registry

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	firstPause      = 100 * time.Millisecond
	answerTimeout   = time.Minute
	quickAttempts   = 3
	patientAttempts = 8 // The pauses add up to about 20 seconds.
)

// patience decides how long a client keeps trying.
type patience struct {
	patient bool
	// answered stays false for a mistyped address, which no patience would mend.
	answered atomic.Bool
}

func (p *patience) connectTimeout() time.Duration {
	if p.patient {
		return 20 * time.Second
	}
	return 4 * time.Second
}

func (p *patience) allowsAnother(attempts int, err error) bool {
	if p.patient && p.answered.Load() {
		return attempts < patientAttempts
	}
	return attempts < quickAttempts && !timedOut(err)
}

// ask is retry for a request with a small answer, which has no reason to take long.
func (c *Client) ask(ctx context.Context, request func(context.Context) error) error {
	return c.retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		return request(ctx)
	})
}

// retry runs a whole operation again while the registry is unreachable. Retrying in the transport
// would not do: it can neither rewind a file nor see a response that breaks off.
func (c *Client) retry(ctx context.Context, operation func() error) error {
	for attempts, pause := 1, firstPause; ; attempts, pause = attempts+1, 2*pause {
		err := c.explain(operation())
		if err == nil || errors.Is(err, ErrNotFound) {
			c.patience.answered.Store(true)
		}
		if !errors.Is(err, ErrUnreachable) || !c.patience.allowsAnother(attempts, err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause + rand.N(pause)):
		}
	}
}
