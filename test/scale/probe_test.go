package scale

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// probe times one small read after the other, to show how much of a delay is the API server's.
func (c *cluster) probe(ctx context.Context, r *rollout) {
	for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticks {
		began := time.Now()
		if _, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{}); err == nil {
			r.mu.Lock()
			r.answers = append(r.answers, time.Since(began))
			r.mu.Unlock()
		}
	}
}

func (r *rollout) answerTimes() []time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.answers))
}
