package mirror

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// stock is all that a plan is made from.
type stock struct {
	PruneOptions
	prefix string
	// old are the releases that the options give up, and remaining the others.
	old, remaining []release
	// channels holds the maps by which clusters move, and oldMaps those that the options name.
	channels []*versionmap.Map
	oldMaps  []versionMap
	// trustedInForce holds the tags of those oldMaps that clusters follow.
	trustedInForce []string
	neighbours     []neighbour
	graph          graph
	tags           map[place][]string
	// listed holds the tags of each repository of releases or maps that was read.
	listed map[string]sets.Set[string]
}

// takeStock reads the releases' manifests, and every tagged manifest in the repositories that would lose any.
func (m *Mirror) takeStock(ctx context.Context, o PruneOptions) (stock, error) {
	s, all := m.newScanner(), stock{PruneOptions: o, prefix: m.client.Location().Prefix, tags: map[place][]string{}, listed: map[string]sets.Set[string]{}}
	// These come first, so that whatever is loaded from now on counts as a change.
	for _, path := range []string{names.ReleasePath, names.ChannelPath} {
		tags, err := s.tags(ctx, path)
		if err != nil {
			return all, err
		}
		all.listed[path] = sets.New(tags...)
	}
	releases, err := m.releases(ctx, o.Keys)
	if err == nil {
		err = all.sortReleases(releases, m.location())
	}
	if err != nil {
		return all, err
	}
	m.step("Reading the manifests and their tags")
	if err := s.readChannels(ctx, &all); err != nil {
		return all, err
	}
	paths := sets.New(names.ChannelPath) // for the blobs that maps share with releases
	for _, p := range rootsOf(all.old) {
		paths.Insert(p.path)
	}
	if err := s.readNeighbours(ctx, sets.List(paths), &all); err != nil {
		return all, err
	}
	for _, path := range sets.List(paths) {
		if err := s.resolveAll(ctx, path, all.tags); err != nil {
			return all, err
		}
	}
	roots := slices.Concat(rootsOf(releases), slices.Collect(maps.Keys(all.tags)))
	for _, n := range all.neighbours {
		for _, a := range n.artifacts {
			if paths.Has(a.Path) {
				roots = append(roots, placeOf(a))
			}
		}
	}
	all.graph = s.graph
	return all, s.explore(ctx, roots)
}

func (s *stock) sortReleases(releases []release, location string) error {
	for _, version := range s.Releases {
		if !slices.ContainsFunc(releases, func(r release) bool { return r.version == version }) {
			return fmt.Errorf("%s has no release %s", location, version)
		}
	}
	for _, r := range releases {
		if s.isBelow(r.version) || slices.Contains(s.Releases, r.version) {
			s.old = append(s.old, r)
		} else {
			s.remaining = append(s.remaining, r)
		}
	}
	if len(s.remaining) == 0 {
		return fmt.Errorf("that is every release in %s, and prune leaves at least one; the newest is %s", location, releases[len(releases)-1].version)
	}
	return nil
}

// readChannels takes the highest revision of each channel, and the highest that is trusted, which a foreign one may hide.
// An untrusted map can only have more kept.
func (s *scanner) readChannels(ctx context.Context, into *stock) error {
	all, err := s.listMaps(ctx)
	if err != nil {
		return err
	}
	seen, trusted := sets.New[string](), sets.New[string]()
	for _, m := range slices.Backward(all) {
		named := slices.Contains(into.Maps, m.tag)
		if m.fault != nil {
			return m.fault
		} else if m.at.digest == "" || trusted.Has(m.channel) && !named {
			continue
		}
		if err := s.explore(ctx, []place{m.at}); err != nil {
			return err
		}
		switch signed := s.signed(ctx, m.at, into.Keys); {
		case named:
			if into.oldMaps = append(into.oldMaps, m); signed && !seen.Has(m.channel) {
				into.trustedInForce = append(into.trustedInForce, m.tag)
			}
			continue
		case signed:
			trusted.Insert(m.channel)
		case seen.Has(m.channel):
			continue
		}
		seen.Insert(m.channel)
		versions, err := stored.Map(ctx, stored.In(s.client, m.at.path), s.graph[m.at].blob, m.tag)
		if err != nil && len(into.old) > 0 {
			return fmt.Errorf("nothing was deleted, as version map %s tells what must stay and cannot be read (%w); load its bundle again, or remove it with --map %[1]s", m.tag, err)
		} else if err == nil {
			into.channels = append(into.channels, versions)
		}
	}
	for _, tag := range into.Maps {
		if !slices.ContainsFunc(into.oldMaps, func(m versionMap) bool { return m.tag == tag }) {
			return fmt.Errorf("%s has no version map %s; name one as CHANNEL-REVISION", s.location(), tag)
		}
	}
	return nil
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
