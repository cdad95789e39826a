package bundleformat

import (
	"context"
	"io"
	"sync"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// progress has the fields of bundle.Progress.
type progress = struct {
	Step        string
	Done, Total int64
}

// Meter counts the bytes of one step.
type Meter struct {
	mu     sync.Mutex
	report func(progress)
	state  progress
}

// StartMeter makes the step's first report, unless report is nil.
func StartMeter[P ~progress](report func(P), step string, total int64) *Meter {
	m := &Meter{state: progress{Step: step, Total: total}}
	if report != nil {
		m.report = func(p progress) { report(P(p)) }
		m.report(m.state)
	}
	return m
}

// Watch counts the bytes of content as they are read. Bytes that are read again count once.
func (m *Meter) Watch(content oci.Content) oci.Content { return m.WatchFrom(content, 0) }

// WatchFrom leaves out the bytes before an offset.
func (m *Meter) WatchFrom(content oci.Content, furthest int64) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		return content(ctx, func(r io.Reader) error { return read(m.Count(ctx, r, &furthest)) })
	}
}

// Count counts the bytes of r that lie past furthest, and moves that on.
func (m *Meter) Count(ctx context.Context, r io.Reader, furthest *int64) io.Reader {
	if m.report == nil {
		return r
	}
	var position int64
	return oci.ReaderFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		position += int64(n)
		m.Advance(ctx, position, furthest)
		return n, err
	})
}

// Advance is Count for the bytes up to a position, whether or not they were read.
func (m *Meter) Advance(ctx context.Context, position int64, furthest *int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.report != nil && position > *furthest && ctx.Err() == nil {
		m.state.Done += position - *furthest
		*furthest = position
		m.report(m.state)
	}
}
