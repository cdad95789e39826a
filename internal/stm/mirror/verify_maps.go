package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// versionMap is what lies under a map's tag.
type versionMap struct {
	tag, channel string
	revision     int64
	at           place
	fault        error
}

// maps reads and judges every revision of every channel.
func (s *scanner) maps(ctx context.Context, keys bundle.Keys) ([]versionMap, error) {
	maps, err := s.listMaps(ctx)
	if err != nil {
		return nil, err
	}
	var roots []place
	for _, m := range maps {
		if m.at.digest != "" {
			roots = append(roots, m.at)
		}
	}
	if err := s.explore(ctx, roots); err != nil {
		return nil, err
	}
	return parallel.Gather(ctx, registry.Concurrency, maps, func(ctx context.Context, m versionMap) (versionMap, error) {
		superseded := slices.ContainsFunc(maps, func(other versionMap) bool { return other.channel == m.channel && other.revision > m.revision })
		if !superseded {
			_, _, m.fault = s.repository.Map(ctx, m.channel, keys)
		} else if err := s.judgeSuperseded(ctx, m, keys); err != nil {
			m.fault = fmt.Errorf("version map %s: %w", m.tag, err)
		}
		return m, s.outage(ctx, m.fault)
	})
}

func (s *scanner) listMaps(ctx context.Context) ([]versionMap, error) {
	tags, err := s.tags(ctx, names.ChannelPath)
	if err != nil {
		return nil, err
	}
	var maps []versionMap
	for _, tag := range tags {
		if channel, revision, ok := names.ParseMapTag(tag); ok {
			maps = append(maps, versionMap{tag: tag, channel: channel, revision: revision, at: place{path: names.ChannelPath}})
		}
	}
	slices.SortFunc(maps, func(a, b versionMap) int {
		return cmp.Or(cmp.Compare(a.channel, b.channel), cmp.Compare(a.revision, b.revision))
	})
	return parallel.Gather(ctx, registry.Concurrency, maps, func(ctx context.Context, m versionMap) (versionMap, error) {
		m.at.digest, m.fault = s.resolve(ctx, m.at.path, m.tag)
		return m, s.outage(ctx, m.fault)
	})
}

// judgeSuperseded is for the revisions that package bundle never reads, as no cluster may act on them.
func (s *scanner) judgeSuperseded(ctx context.Context, m versionMap, keys bundle.Keys) error {
	switch {
	case m.fault != nil:
		return m.fault
	case m.at.digest == "":
		return errors.New("its tag leads to no manifest; load the bundle that brought it again, or remove the tag")
	case !s.signed(ctx, m.at, keys):
		return errors.New("it is no longer in force, and no trusted key has signed it; add the key of its time with --key, or delete it")
	}
	_, err := stored.Map(ctx, stored.In(s.client, m.at.path), s.graph[m.at].blob, m.tag)
	return err
}

// signed passes over a signature that cannot be read, which the check of the blobs reports.
func (s *scanner) signed(ctx context.Context, subject place, keys bundle.Keys) bool {
	for _, attachment := range s.graph[subject].attached {
		for _, layer := range s.graph[attachment].links.Layers {
			if !signature.Is(layer) {
				continue
			}
			blob, err := oci.ReadAll(ctx, layer, s.client.Blob(subject.path, layer), signature.MaxSize)
			if err == nil && signature.Verify(blob, subject.digest, keys) {
				return true
			}
		}
	}
	return false
}
