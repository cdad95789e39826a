// Package parallel does work side by side: the items of a list, up to a limit, or reads that do not depend on each other.
package parallel

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Map returns the results in the order of the items.
func Map[T, R any](limit int, items []T, work func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i] = work(item)
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return results
}

// Do is Map for work that has no result.
func Do[T any](limit int, items []T, work func(T)) {
	Map(limit, items, func(item T) struct{} {
		work(item)
		return struct{}{}
	})
}

// Gather is Map for work that can fail. It stops at the first error.
func Gather[T, R any](ctx context.Context, limit int, items []T, work func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = work(ctx, item)
			}
			return err
		})
	}
	return results, group.Wait()
}

// Each is Gather for work that has no result.
func Each[T any](ctx context.Context, limit int, items []T, work func(context.Context, T) error) error {
	_, err := Gather(ctx, limit, items, func(ctx context.Context, item T) (struct{}, error) { return struct{}{}, work(ctx, item) })
	return err
}

// Ahead begins a read now, and returns a function that waits for its result.
func Ahead[T any](read func() (T, error)) func() (T, error) {
	result := sync.OnceValues(read)
	go func() { _, _ = result() }()
	return result
}

// Sleep ends early with the context, and then returns its error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
