package helm

import (
	"context"
	"time"
)

// Retire is Remove for a step of an update. It refuses a release of another chart, and one that a person has brought back.
// With a soak, it then waits for the cluster's other workloads.
func (c Client) Retire(ctx context.Context, removal Step) (Result, error) {
	s, err := c.open(removal.Name)
	if err != nil {
		return Result{}, err
	}
	a, err := s.storedAttempt(ctx, s.name)
	if err != nil {
		return Result{}, err
	}
	if a != nil && !a.Removal {
		a = nil
	}
	if s.last() == nil && a == nil {
		return Result{}, nil
	}
	if s.last() != nil {
		if chart := s.otherChartThanRemoved(removal); chart != "" {
			return s.refuse(ctx, stopFor(removal.otherChartProblem(chart)))
		}
		if err := s.mayRemove(ctx, removal); err != nil {
			return Result{}, err
		}
		if a == nil {
			if a, err = s.beginRemoval(ctx, removal.Wanted); err != nil {
				return Result{}, err
			}
		}
		if result, err := c.Remove(ctx, removal.Name, removal.Timeout); err != nil {
			return result, err
		} else if !result.Changed {
			return result, s.forget(ctx)
		}
	}
	return s.finishRemoval(ctx, a, removal.Wanted)
}

func (s *session) beginRemoval(ctx context.Context, w Wanted) (*attempt, error) {
	a := &attempt{Removal: true, Platform: w.Platform.Version}
	if w.Soak == nil {
		return a, nil
	}
	objects, err := objectsOf(s.last(), s.live().Manifest)
	if err != nil {
		return nil, err
	}
	// What is about to go need not have started first.
	return s.record(ctx, a, w, footprint(s.last(), objects), objects, 0)
}

func (s *session) finishRemoval(ctx context.Context, a *attempt, w Wanted) (Result, error) {
	if err := s.editTries(ctx, func(t *tries) { *t = tries{Platform: w.Platform.Version, Removed: true, Done: true} }); err != nil {
		return Result{}, err
	}
	if err := s.waiter(a, w).StillDown(ctx, a.Down); err != nil {
		return Result{}, harmed(err)
	}
	notes, err := s.awaitBystanders(ctx, a, w, time.Now())
	if err != nil {
		return Result{}, err
	}
	return Result{Changed: true, Notes: notes}, s.forget(ctx)
}
