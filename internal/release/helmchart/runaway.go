package helmchart

import (
	"fmt"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
)

const (
	// The largest real charts render in seconds, and in tens of MiB.
	maxRenderTime   = time.Minute
	maxRenderMemory = 320 << 20
)

// runaway holds the error of a render that was given up and still runs.
var runaway atomic.Pointer[error]

// Runaway returns the error of a render that was given up, for as long as that runs. Go cannot stop a template,
// so the process should end soon. No chart renders meanwhile.
func Runaway() error {
	if err := runaway.Load(); err != nil {
		return *err
	}
	return nil
}

func bounded(chart string, limit time.Duration, render func() ([]byte, error)) ([]byte, error) {
	if err := Runaway(); err != nil {
		return nil, err
	}
	began, before, done := time.Now(), liveHeap(), make(chan struct{})
	result := parallel.Ahead(func() ([]byte, error) {
		defer close(done)
		return render()
	})
	var over string
	for over == "" {
		select {
		case <-done:
			return result()
		case <-time.After(10 * time.Millisecond):
		}
		if liveHeap() > before+maxRenderMemory {
			over = fmt.Sprintf("%d MiB of memory", maxRenderMemory>>20)
		} else if time.Since(began) > limit {
			over = limit.String()
		}
	}
	err := fmt.Errorf("render chart %s: its templates are over the limit of %s; look for a loop without end", chart, over)
	runaway.Store(&err)
	go func() {
		<-done
		runaway.CompareAndSwap(&err, nil)
	}()
	return nil, err
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
