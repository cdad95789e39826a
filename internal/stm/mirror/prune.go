package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// PruneOptions say what a prune may remove. It removes none of that which something else needs.
type PruneOptions struct {
	// Below, unless nil, is the oldest version to keep.
	Below *semver.Version
	// Releases and Maps name versions and tags that are to go, whoever has signed them.
	Releases, Maps []string
	Keys           bundle.Keys
	Clusters       []Cluster
}

func (o PruneOptions) isBelow(version string) bool {
	return o.Below != nil && semver.MustParse(version).LessThan(o.Below)
}

// PlanPrune works out what can be removed. It changes nothing.
func (m *Mirror) PlanPrune(ctx context.Context, o PruneOptions) (*PrunePlan, error) {
	stock, err := m.takeStock(ctx, o)
	if err != nil {
		return nil, err
	}
	plan, err := planPrune(stock)
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted, as what must stay is not known: %w", err)
	}
	plan.Location = m.location()
	return plan, nil
}

// settled reports whether a fault describes the content, so that asking again would show no more.
func settled(fault error) bool {
	return fault == nil || errors.Is(fault, registry.ErrNotFound) || errors.Is(fault, oci.ErrCorrupt) || errors.Is(fault, errUnknownFormat)
}

// Prune applies a plan. After a failure or a kill, a new plan holds what is left to do.
//
// A registry has no lock. So a prune looks for new releases after it has deleted content, and a load looks
// for its content after it has written its release. Whichever of the two comes second sees the other.
func (m *Mirror) Prune(ctx context.Context, plan *PrunePlan) error {
	outcome := "nothing was deleted; run prune again"
	unchanged := func() error {
		added, err := m.addedSince(ctx, plan.listed)
		if err != nil {
			return unfinished(err)
		} else if added != "" {
			return fmt.Errorf("the releases in %s have changed since the plan was made: a load has added %s, so %s", m.location(), added, outcome)
		}
		return nil
	}
	for _, phase := range plan.phases {
		if len(phase.waves) > 0 {
			m.step("Deleting %s", phase.what)
		}
		var postponed []place
		for _, wave := range phase.waves {
			if err := unchanged(); err != nil {
				return err
			}
			outcome = "prune has stopped; load that bundle again, as it may need what was deleted, and then run prune again"
			refused, err := m.deleteWave(ctx, wave, phase.listed)
			if err != nil {
				return errors.Join(unfinished(err), unchanged())
			}
			postponed = append(postponed, refused...)
		}
		// Some registries protect a manifest for as long as an index lists it. Those go from the top down.
		slices.Reverse(postponed)
		if _, err := m.deleteWave(ctx, postponed, nil); err != nil {
			return errors.Join(unfinished(err), unchanged())
		}
	}
	return unchanged()
}

func unfinished(err error) error {
	return fmt.Errorf("%w; once that is fixed, run prune again to finish", err)
}

// addedSince returns a tag that the repositories did not have when they were listed, or "".
func (m *Mirror) addedSince(ctx context.Context, listed map[string]sets.Set[string]) (string, error) {
	added, err := parallel.Gather(ctx, registry.Concurrency, slices.Sorted(maps.Keys(listed)), func(ctx context.Context, path string) (string, error) {
		tags, err := m.client.Tags(ctx, path)
		if i := slices.IndexFunc(tags, func(tag string) bool { return !listed[path].Has(tag) }); i >= 0 {
			return m.fullName(path) + ":" + tags[i], nil
		}
		return "", err
	})
	return cmp.Or(added...), err
}

// deleteWave keeps the order within each repository, and so sends it one delete at a time: distribution
// goes through all of a repository's tags for each. It returns the manifests of mayRefuse that were refused.
func (m *Mirror) deleteWave(ctx context.Context, wave []place, mayRefuse map[place]bool) ([]place, error) {
	byPath := map[string][]place{}
	for _, p := range wave {
		byPath[p.path] = append(byPath[p.path], p)
	}
	refused, err := parallel.Gather(ctx, registry.Concurrency, slices.Collect(maps.Values(byPath)), func(ctx context.Context, places []place) (refused []place, _ error) {
		for _, p := range places {
			switch err := m.delete(ctx, p); {
			case err == nil:
			case mayRefuse[p] && ctx.Err() == nil && !errors.Is(err, registry.ErrUnreachable):
				refused = append(refused, p)
			default:
				return nil, err
			}
		}
		return refused, nil
	})
	return slices.Concat(refused...), err
}

func (m *Mirror) delete(ctx context.Context, p place) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A delete that is under way may finish, as distribution leaves the tags behind if the client hangs up.
	if err := m.client.DeleteManifest(context.WithoutCancel(ctx), p.path, p.digest); err != nil {
		return fmt.Errorf("delete %s: %w", p, err)
	}
	return nil
}
