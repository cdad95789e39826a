package clusterapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 150 * time.Millisecond
	// patience only ends a test that hangs.
	patience    = 3 * time.Minute
	shownErrors = 10
)

// keepRunning repeats a stand-in's step until the test ends. None has an informer, whose backoff would
// leave it deaf for up to half a minute after the API server's restart.
func (r *Rig) keepRunning(name string, period time.Duration, step func(context.Context) error) {
	r.loops.Go(func() {
		var failures []string
		wait.UntilWithContext(r.t.Context(), func(ctx context.Context) {
			if err := step(ctx); err != nil && ctx.Err() == nil {
				failures = append(failures[max(0, len(failures)-shownErrors+1):], time.Now().Format(time.TimeOnly)+" "+err.Error())
			}
		}, period)
		if r.t.Failed() && len(failures) > 0 {
			r.t.Logf("The last errors of the stand-in %s, which it retried:\n%s", name, strings.Join(failures, "\n"))
		}
	})
}

// await waits until read returns no error.
func (r *Rig) await(what string, read func(context.Context) error) {
	r.t.Helper()
	var last error
	if wait.PollUntilContextTimeout(r.t.Context(), pollInterval, patience, true, func(context.Context) (bool, error) {
		last = read(r.t.Context())
		return last == nil, nil
	}) != nil {
		r.t.Fatalf("wait for %s: %v", what, last)
	}
}

func allTrue(conditions []metav1.Condition, kinds ...string) error {
	for _, kind := range kinds {
		if !meta.IsStatusConditionTrue(conditions, kind) {
			return fmt.Errorf("%s is not true: %v", kind, meta.FindStatusCondition(conditions, kind))
		}
	}
	return nil
}
