package helm

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// succeed brings a release in the place of its predecessors. They go first, as two charts for one job tend to claim the same
// objects and ports, but as late as they can: all that can be checked is checked, and the attempt has begun.
func (s *session) succeed(ctx context.Context, a *attempt, w Wanted) (Result, error) {
	going, staying, err := s.going(ctx, w)
	if err == nil && len(going) > 0 {
		a, err = s.clearWay(ctx, a, w, going)
	}
	if err != nil {
		return Result{}, err
	}
	follows := a != nil && a.Succession
	w.Optional = w.Optional && !follows
	result, err := s.bring(ctx, a, w)
	if err == nil && result.Left != "" && follows {
		staying, err = a.Predecessors, s.forget(ctx)
	}
	result.Predecessors = staying
	return result, err
}

func (s *session) clearWay(ctx context.Context, a *attempt, w Wanted, going []Step) (*attempt, error) {
	unpacked, err := s.fetch(ctx, w)
	if err == nil && a == nil {
		a, err = s.begin(ctx, unpacked, w)
	}
	if err != nil {
		return nil, err
	}
	a.Succession = true
	for _, old := range going {
		if note := fmt.Sprintf("its predecessor %s is removed", old.Name); !slices.Contains(a.Predecessors, note) {
			a.Predecessors = append(a.Predecessors, note)
		}
	}
	if err := s.save(ctx, a); err != nil {
		return nil, err
	}
	for _, old := range going {
		if _, err := s.Retire(ctx, old); err != nil {
			return nil, fmt.Errorf("remove its predecessor %s: %w", old.Name, err)
		}
	}
	return a, nil
}

// going returns the predecessors to remove now, and a note on each other. It fails if the release cannot come after them.
// No waiver counts here, as a check that is wrong costs one "helm uninstall", and one that is right an outage.
func (s *session) going(ctx context.Context, w Wanted) (going []Step, staying []string, err error) {
	if stands, err := s.hasPredecessor(ctx, w); err != nil || !stands {
		return nil, nil, err
	}
	steps := append(slices.Clone(w.Predecessors), Step{Service: w.Predecessors[0].Successor, Wanted: w})
	changes, found := s.Forecast(ctx, []Hop{{After: steps}})
	for _, f := range found {
		switch {
		case f.Unread:
			return nil, nil, fmt.Errorf("%w: %s: %s", ErrNotYet, f.Object, f.Message)
		case f.Harmless, f.Reason == v1.ReasonCheckUnknown:
		case f.Object == w.Name.object():
			old := w.Predecessors[0].Name
			return nil, nil, &Stop{text: fmt.Sprintf("%s; %s. Its predecessor %s stays until then, or until you uninstall it", f.Message, f.Remedy, old)}
		case slices.ContainsFunc(w.Predecessors, func(old Step) bool { return f.Object == old.Name.object() }):
			return nil, nil, &Stop{text: fmt.Sprintf("its predecessor, %s: %s; %s", f.Object, f.Message, f.Remedy)}
		}
	}
	for i, old := range w.Predecessors {
		if change := changes[0][i]; change.Action == Remove {
			going = append(going, old)
		} else if change.Note != notInstalled {
			staying = append(staying, old.Service+" "+change.Note)
		}
	}
	if len(going) > 0 {
		err = w.Mirror.Check(ctx, w.Platform)
	}
	return going, staying, err
}

// hasPredecessor reports whether one is installed.
func (s *session) hasPredecessor(ctx context.Context, w Wanted) (has bool, err error) {
	for _, old := range w.Predecessors {
		found, err := s.open(old.Name)
		if err == nil && found.last() != nil && !old.Excluded {
			has, err = true, found.mayRemove(ctx, old)
		}
		if err != nil {
			return false, fmt.Errorf("its predecessor %s: %w", old.Name, err)
		}
	}
	return has, nil
}

// makeWay is the step of a predecessor, which stays unless its successor comes.
func (f *forecast) makeWay(ctx context.Context, old, successor Step) Change {
	t := f.releases[old.Name]
	if why := f.staysAway(ctx, successor); why != "" && !old.Excluded && t.last() != nil {
		change := old.change(Keep, fmt.Sprintf("stays, as its successor %s %s", successor.Service, why))
		change.From = t.live().Chart.Metadata.Version
		return change
	}
	change := f.step(ctx, old)
	if change.Action == Remove {
		change.Note = "just before " + successor.Service + " comes"
	}
	return change
}

// staysAway says why an update will not install a release, or returns "".
func (f *forecast) staysAway(ctx context.Context, s Step) string {
	switch t := f.releases[s.Name]; {
	case s.Excluded:
		return noteExcluded
	case t.last() != nil:
		return ""
	case f.elsewhere(t, s) != "":
		return "is not installed"
	}
	unpacked := f.fetch(ctx, s)
	if unpacked == nil {
		return ""
	}
	// The successor's own step tells of what fails here.
	if d, err := f.cluster.draft(ctx, unpacked, nil, s.Wanted); err == nil {
		if manager, _ := f.cluster.manager(ctx, d.applied()); manager != "" {
			return managedBy(manager)
		}
	}
	return ""
}
