package bundle

import (
	"context"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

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
func (m *meter) watch(content oci.Content) oci.Content {
	if m.report == nil {
		return content
	}
	var furthest int64
	return func(ctx context.Context, read func(io.Reader) error) error {
		return content(ctx, func(r io.Reader) error {
			var position int64
			return read(oci.ReaderFunc(func(p []byte) (int, error) {
				n, err := r.Read(p)
				m.mu.Lock()
				defer m.mu.Unlock()
				if position += int64(n); position > furthest && ctx.Err() == nil {
					m.state.Done += position - furthest
					furthest = position
					m.report(m.state)
				}
				return n, err
			}))
		})
	}
}

// each works on up to limit items at a time, and stops at the first error.
func each[T any](ctx context.Context, limit int, items []T, work func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			return work(groupCtx, item)
		})
	}
	return group.Wait()
}
