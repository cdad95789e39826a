//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

const (
	writeInterval = 200 * time.Millisecond
	// memberTimeout is how long a member may take before the next one is asked.
	memberTimeout = 2 * time.Second
	// writeTimeout only ends a write that hangs. A lost quorum shows at once, as members that do not listen.
	writeTimeout = 30 * time.Second
)

// keepWriting writes to the database during work, in which each member must be evicted, and then finds every write on every member.
func (c *cluster) keepWriting(ctx context.Context, t *testing.T, work func()) {
	former := c.awaitMembers(ctx, t, nil)
	w := &writer{client: c.ClientOn(clientNode)}
	writing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { w.run(writing, t) })
	work()
	c.awaitMembers(ctx, t, former)
	stop()
	running.Wait()
	t.Logf("%s: %d of %d writes were acknowledged, and the slowest took %s", database.name, len(w.acknowledged), w.writes, w.slowest.Round(time.Millisecond))
	for n := 1; n <= lab.Nodes; n++ {
		must(t, eventually(ctx, time.Minute, func(ctx context.Context) error { return w.allAreOn(ctx, n) }))
	}
}

// writer puts one new key after another. Like etcd's own client, it turns to another member when one fails.
type writer struct {
	client       *http.Client
	writes       int
	acknowledged []string
	slowest      time.Duration
}

// keyValue is what etcd's JSON gateway takes for a put and for a range, and gives for each key.
type keyValue struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value,omitempty"`
	RangeEnd []byte `json:"range_end,omitempty"`
}

func (w *writer) run(ctx context.Context, t *testing.T) {
	for tick := time.Tick(writeInterval); ctx.Err() == nil; <-tick {
		w.writes++
		start, key := time.Now(), fmt.Sprintf("write/%08d", w.writes)
		if err := w.put(context.WithoutCancel(ctx), key); err != nil {
			t.Errorf("the database took no write at %s: %v", start.Format(time.StampMilli), err)
			continue
		}
		w.acknowledged, w.slowest = append(w.acknowledged, key), max(w.slowest, time.Since(start))
	}
}

func (w *writer) put(ctx context.Context, key string) error {
	for start := time.Now(); ; time.Sleep(writeInterval) {
		var failures error
		away := 0
		for i := range lab.Nodes {
			_, err := w.ask(ctx, 1+(w.writes+i)%lab.Nodes, "put", keyValue{Key: []byte(key), Value: []byte(key)})
			if err == nil {
				return nil
			} else if errors.Is(err, syscall.ECONNREFUSED) {
				away++
			}
			failures = errors.Join(failures, err)
		}
		if away > lab.Nodes/2 || time.Since(start) > writeTimeout {
			return failures
		}
	}
}

func (w *writer) allAreOn(ctx context.Context, n int) error {
	stored, err := w.ask(ctx, n, "range", keyValue{Key: []byte("write/"), RangeEnd: []byte("write0")})
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, kv := range stored {
		values[string(kv.Key)] = string(kv.Value)
	}
	if i := slices.IndexFunc(w.acknowledged, func(key string) bool { return values[key] != key }); i >= 0 {
		return fmt.Errorf("the member on %s has lost %s, which was acknowledged", nodeName(n), w.acknowledged[i])
	}
	return nil
}

// ask calls the member on node n.
func (w *writer) ask(ctx context.Context, n int, method string, about keyValue) ([]keyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	body, err := json.Marshal(about)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, memberURL(n, memberPort)+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		KVs     []keyValue
		Message string
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the member on %s answers %s: %s", nodeName(n), response.Status, answer.Message), err)
	}
	return answer.KVs, nil
}
