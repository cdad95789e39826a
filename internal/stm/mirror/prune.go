package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// PlanPrune works out how to remove the releases below a version. It changes nothing.
func (m *Mirror) PlanPrune(ctx context.Context, below *semver.Version, keys bundle.Keys) (*PrunePlan, error) {
	releases, err := m.releases(ctx, keys)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(releases, func(r release) bool { return !semver.MustParse(r.version).LessThan(below) })
	if first < 0 {
		return nil, fmt.Errorf("every release in %s is below %s, and prune leaves at least one; the newest is %s", m.location(), below, releases[len(releases)-1].version)
	}
	stock, err := m.takeStock(ctx, releases[:first], releases[first:])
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

// takeStock reads the releases' manifests, and every tagged manifest in the repositories that would lose any.
func (m *Mirror) takeStock(ctx context.Context, old, remaining []release) (stock, error) {
	m.step("Reading the manifests and their tags")
	s := m.newScanner()
	paths := map[string]bool{names.ChannelPath: true} // for the blobs that maps share with releases
	for _, p := range rootsOf(old) {
		paths[p.path] = true
	}
	tags := map[place][]string{}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if err := s.resolveAll(ctx, path, tags); err != nil {
			return stock{}, err
		}
	}
	if err := s.explore(ctx, slices.Concat(rootsOf(old), rootsOf(remaining), slices.Collect(maps.Keys(tags)))); err != nil {
		return stock{}, err
	}
	return stock{old: old, remaining: remaining, graph: s.graph, tags: tags}, nil
}

func (s *scanner) resolveAll(ctx context.Context, path string, into map[place][]string) error {
	tags, err := s.tags(ctx, path)
	if err != nil {
		return err
	}
	digests, err := parallel.Gather(ctx, registry.Concurrency, tags, func(ctx context.Context, tag string) (digest.Digest, error) { return s.resolve(ctx, path, tag) })
	for i, d := range digests {
		if d != "" {
			into[place{path, d}] = append(into[place{path, d}], tags[i])
		}
	}
	return err
}

// settled reports whether a fault describes the content, so that asking again would show no more.
func settled(fault error) bool {
	return fault == nil || errors.Is(fault, registry.ErrNotFound) || errors.Is(fault, oci.ErrCorrupt) || errors.Is(fault, errUnknownFormat)
}

// Prune applies a plan. After a failure or a kill, a new plan holds what is left to do.
func (m *Mirror) Prune(ctx context.Context, plan *PrunePlan) error {
	// The plan may have waited at a prompt for hours.
	if versions, err := m.versions(ctx); err != nil {
		return err
	} else if !slices.Equal(versions, plan.versions) {
		return fmt.Errorf("the releases in %s have changed since the plan was made, so nothing was deleted; run prune again", m.location())
	}
	for _, phase := range plan.phases {
		if len(phase.waves) == 0 {
			continue
		}
		m.step("Deleting %s", phase.what)
		if err := m.deletePhase(ctx, phase); err != nil {
			return fmt.Errorf("%w; once that is fixed, run prune again to finish", err)
		}
	}
	return nil
}

func (m *Mirror) deletePhase(ctx context.Context, phase phase) error {
	var postponed []place
	for _, wave := range phase.waves {
		refused, err := m.deleteWave(ctx, wave, phase.listed)
		if err != nil {
			return err
		}
		postponed = append(postponed, refused...)
	}
	// Some registries protect a manifest for as long as an index lists it. Those go from the top down.
	slices.Reverse(postponed)
	_, err := m.deleteWave(ctx, postponed, nil)
	return err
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
