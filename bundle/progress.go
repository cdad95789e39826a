package bundle

import (
	"context"
	"io"
	"sync"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// localConcurrency is for work that is bound by the disk or the processor.
const localConcurrency = 4

// Progress reports on a step of a long operation. Reports never overlap, and one step follows another.
type Progress struct {
	// Step says what is going on, such as "Uploading to registry.example.com/platform".
	Step string
	// Done and Total count bytes. Total is 0 for a step that is not measured.
	Done, Total int64
}

type meter struct {
	mu     sync.Mutex
	report func(Progress)
	state  Progress
}

func startMeter(report func(Progress), step string, total int64) *meter {
	m := &meter{report: report, state: Progress{Step: step, Total: total}}
	if report != nil {
		report(m.state)
	}
	return m
}

// watch counts the bytes of content as they are read. Bytes that are read again count once.
func (m *meter) watch(content oci.Content) oci.Content { return m.watchFrom(content, 0) }

// watchFrom leaves out the bytes before an offset.
func (m *meter) watchFrom(content oci.Content, furthest int64) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		return content(ctx, func(r io.Reader) error { return read(m.count(ctx, r, &furthest)) })
	}
}

func (m *meter) count(ctx context.Context, r io.Reader, furthest *int64) io.Reader {
	if m.report == nil {
		return r
	}
	var position int64
	return oci.ReaderFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		m.mu.Lock()
		defer m.mu.Unlock()
		if position += int64(n); position > *furthest && ctx.Err() == nil {
			m.state.Done += position - *furthest
			*furthest = position
			m.report(m.state)
		}
		return n, err
	})
}
