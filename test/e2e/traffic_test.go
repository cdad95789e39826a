//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	requestInterval = 50 * time.Millisecond
	requestTimeout  = 5 * time.Second
)

// traffic calls a Service at a steady rate, and never tries a request again.
type traffic struct {
	client        *http.Client
	url, greeting string

	mu       sync.Mutex
	requests int
	slowest  time.Duration
	failures []error
}

// run sends until ctx ends, and then waits for the answers. A request that hangs delays no other.
func (tr *traffic) run(ctx context.Context) {
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	for tick := time.Tick(requestInterval); ctx.Err() == nil; <-tick {
		inFlight.Go(func() {
			start := time.Now()
			tr.count(start, tr.call(context.WithoutCancel(ctx)))
		})
	}
}

func (tr *traffic) count(start time.Time, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.requests++
	tr.slowest = max(tr.slowest, time.Since(start))
	if err != nil {
		tr.failures = append(tr.failures, fmt.Errorf("%s: %w", start.Format(time.StampMilli), err))
	}
}

func (tr *traffic) call(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, tr.url, nil)
	if err != nil {
		return err
	}
	response, err := tr.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || string(body) != tr.greeting+"\n") {
		return fmt.Errorf("the answer is %s: %q", response.Status, body)
	}
	return err
}
