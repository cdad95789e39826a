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

// queue runs tasks, and then those that waited for them. Large tasks are bound by bandwidth and small ones by
// round trips, so it runs both kinds side by side: neither is then left to run alone at the end.
type queue struct{ ready []*task }

// largeShare is the part of the workers that takes the largest tasks first.
const largeShare = 4

// add takes only a task that waits for nothing. The others come in when their turn does.
func (q *queue) add(t *task) {
	if t.waits == 0 {
		q.ready = append(q.ready, t)
	}
}

// run returns when no task is ready or running, or at the first error.
func (q *queue) run(ctx context.Context, workers int) error {
	type ending struct {
		*task
		large bool
	}
	slices.SortStableFunc(q.ready, func(a, b *task) int { return cmp.Compare(a.size, b.size) })
	group, ctx := errgroup.WithContext(ctx)
	ended, running := make(chan ending, workers), map[bool]int{}
	var released []*task
	for ctx.Err() == nil {
		if busy := running[true] + running[false]; busy < workers && len(q.ready)+len(released) > 0 {
			next := ending{large: len(q.ready) > 0 && running[true]*largeShare < workers}
			switch last := len(q.ready) - 1; {
			case next.large:
				next.task, q.ready = q.ready[last], q.ready[:last]
			case len(released) > 0:
				next.task, released = released[0], released[1:]
			default:
				next.task, q.ready = q.ready[0], q.ready[1:]
			}
			running[next.large]++
			group.Go(func() error {
				err := next.run(ctx)
				if err == nil {
					ended <- next
				}
				return err
			})
			continue
		} else if busy == 0 {
			return group.Wait()
		}
		select {
		case done := <-ended:
			running[done.large]--
			released = append(released, done.release()...)
		case <-ctx.Done():
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (t *task) release() (ready []*task) {
	for _, next := range t.next {
		if next.waits--; next.waits == 0 {
			ready = append(ready, next)
		}
	}
	return ready
}
