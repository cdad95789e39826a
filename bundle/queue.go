package bundle

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// task is a piece of a transfer.
type task struct {
	run func(context.Context) error
	// size is the number of bytes that it moves.
	size int64
	// group is the size of the whole that it belongs to, such as its image.
	group int64
	// waits counts the unfinished tasks that have this one in their next.
	waits int
	next  []*task
}

// needs makes t wait for another task, which may be nil.
func (t *task) needs(other *task) {
	if other != nil {
		t.waits, other.next = t.waits+1, append(other.next, t)
	}
}

// queue runs tasks, and then those that waited for them. The largest go first, so that none is left to run alone at the end.
// It keeps to one group at a time, and what has waited goes ahead of all, so that each group is finished while the next is under way.
type queue struct{ ready []*task }

// add takes only a task that waits for nothing. The others come in when their turn does.
func (q *queue) add(t *task) {
	if t.waits == 0 {
		q.ready = append(q.ready, t)
	}
}

// run returns when no task is ready or running, or at the first error.
func (q *queue) run(ctx context.Context, workers int) error {
	slices.SortStableFunc(q.ready, func(a, b *task) int { return cmp.Or(cmp.Compare(b.group, a.group), cmp.Compare(b.size, a.size)) })
	group, ctx := errgroup.WithContext(ctx)
	ended := make(chan *task, workers)
	for running := 0; running+len(q.ready) > 0; {
		for ; running < workers && len(q.ready) > 0; running, q.ready = running+1, q.ready[1:] {
			next := q.ready[0]
			group.Go(func() error {
				err := next.run(ctx)
				if err == nil {
					ended <- next
				}
				return err
			})
		}
		select {
		case done := <-ended:
			running, q.ready = running-1, slices.Insert(q.ready, 0, done.release()...)
		case <-ctx.Done():
			return cmp.Or(group.Wait(), ctx.Err())
		}
	}
	return group.Wait()
}

func (t *task) release() (ready []*task) {
	for _, next := range t.next {
		if next.waits--; next.waits == 0 {
			ready = append(ready, next)
		}
	}
	return ready
}

// localConcurrency is for work that is bound by the disk or the processor.
const localConcurrency = 4

// Progress reports on a step of a long operation. Reports never overlap, and one step follows another.
type Progress struct {
	// Step says what is going on, such as "Uploading to registry.example.com/platform".
	Step string
	// Done and Total count bytes. Total is 0 for a step that is not measured.
	Done, Total int64
}
