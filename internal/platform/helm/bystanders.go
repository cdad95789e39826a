package helm

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
)

// noteBystanders adds the cluster's other workloads to an attempt. What an upgrade beside this one has taken down
// must neither pass for broken before, nor be followed by another change.
func (s *session) noteBystanders(ctx context.Context, a *attempt, w Wanted) error {
	if w.Soak == nil {
		return nil
	}
	// Two attempts that are void would otherwise wait for each other.
	if err := s.forget(ctx); err != nil {
		return err
	}
	var beside []readiness.Baseline
	for _, name := range w.Beside {
		other, err := s.storedAttempt(ctx, name)
		if err != nil {
			return err
		}
		if other != nil && other.Platform == w.Platform.Version {
			beside = append(beside, other.Before)
		}
	}
	switch down, err := a.Before.AddBystanders(ctx, s.Kube, beside); {
	case err != nil:
		return fmt.Errorf("look at the cluster's workloads: %w", err)
	case down != "":
		return fmt.Errorf("%w for %s, which is short of pods since another service's upgrade", ErrNotYet, down)
	}
	return nil
}

// awaitBystanders takes the time at which the release's own objects were ready.
func (s *session) awaitBystanders(ctx context.Context, a *attempt, w Wanted, ready time.Time) (notes []string, err error) {
	if w.Soak == nil {
		return nil, nil
	}
	notes, a.Down, err = s.waiter(a, w).Bystanders(ctx, ready.Add(*w.Soak))
	if _, down := errors.AsType[*readiness.Failure](err); down {
		return nil, errors.Join(harmed(err), s.save(ctx, a))
	}
	return notes, err
}

// harmed words a failure of the wait for the other workloads.
func harmed(err error) error {
	if _, down := errors.AsType[*readiness.Failure](err); !down {
		return err
	}
	return &Stop{text: fmt.Sprintf("what ran before no longer does: %v. The update goes on by itself once that is back, or has the annotation %s=%s", err, v1.WaitAnnotation, v1.WaitOff)}
}
