package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// scanner reads a registry's manifests into a graph.
type scanner struct {
	*Mirror
	graph graph

	mu       sync.Mutex
	tagLists map[string]func() ([]string, error)
}

func (m *Mirror) newScanner() *scanner {
	return &scanner{Mirror: m, graph: graph{}, tagLists: map[string]func() ([]string, error){}}
}

// tags lists a repository once, however many ask.
func (s *scanner) tags(ctx context.Context, path string) ([]string, error) {
	s.mu.Lock()
	list := s.tagLists[path]
	if list == nil {
		list = sync.OnceValues(func() ([]string, error) { return s.client.Tags(ctx, path) })
		s.tagLists[path] = list
	}
	s.mu.Unlock()
	tags, err := list()
	if err != nil {
		return nil, fmt.Errorf("list the tags of %s: %w", path, err)
	}
	return tags, nil
}

// resolve returns an empty digest for a tag that leads nowhere.
func (m *Mirror) resolve(ctx context.Context, path, tag string) (digest.Digest, error) {
	blob, err := m.client.Manifest(ctx, path, tag)
	if err != nil && !errors.Is(err, registry.ErrNotFound) {
		return "", fmt.Errorf("read %s:%s: %w", path, tag, err)
	}
	return blob.Digest, nil
}

// explore adds the roots and their dependents to the graph. A manifest that cannot be read is entered with its fault.
func (s *scanner) explore(ctx context.Context, roots []place) error {
	for next := slices.Clone(roots); len(next) > 0; {
		slices.SortFunc(next, comparePlaces)
		level := slices.DeleteFunc(slices.Compact(next), func(p place) bool { _, known := s.graph[p]; return known })
		manifests, err := parallel.Gather(ctx, registry.Concurrency, level, func(ctx context.Context, p place) (manifest, error) {
			found := s.read(ctx, p)
			return found, s.outage(ctx, found.fault)
		})
		if err != nil {
			return err
		}
		next = nil
		for i, p := range level {
			s.graph[p] = manifests[i]
			next = append(next, s.graph.dependents(p)...)
		}
	}
	return nil
}

func (s *scanner) read(ctx context.Context, p place) (m manifest) {
	blob, err := s.client.Manifest(ctx, p.path, p.digest.String())
	if m.blob, m.fault = blob, err; err == nil {
		if m.links, err = oci.ParseLinks(blob); err != nil {
			m.fault = registry.Errorf(errUnknownFormat, "%w", err)
		}
	}
	// Signatures can outlive their subject, so a missing manifest is looked up too.
	if m.attached, err = s.attachments(ctx, p); err != nil {
		m.fault = err
	}
	return m
}

var errUnknownFormat = errors.New("manifest of an unknown format")

func (s *scanner) attachments(ctx context.Context, subject place) ([]place, error) {
	tags, err := s.tags(ctx, subject.path)
	if err != nil {
		return nil, err
	}
	var attached []place
	prefix, wanted := names.ReferrersTag(subject.digest), names.SubjectTags(subject.digest)
	for _, tag := range tags {
		if !strings.HasPrefix(tag, prefix) || !slices.Contains(wanted, names.OriginalTag(tag)) {
			continue
		}
		if d, err := s.resolve(ctx, subject.path, tag); err != nil {
			return nil, err
		} else if d != "" && !slices.Contains(attached, place{subject.path, d}) {
			attached = append(attached, place{subject.path, d})
		}
	}
	referrers, err := s.client.Referrers(ctx, subject.path, subject.digest)
	if errors.Is(err, registry.ErrUnreachable) {
		return nil, fmt.Errorf("list the referrers of %s: %w", subject, err)
	}
	// Any other failure is a registry's way to say that it has no referrers API.
	for _, referrer := range referrers {
		if oci.Validate(referrer) == nil {
			attached = append(attached, place{subject.path, referrer.Digest})
		}
	}
	return attached, nil
}
