package mirror

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// neighbour is another mirror whose prefix lies above or below ours, so that the two can share repositories.
type neighbour struct {
	location string
	// artifacts are those of its releases that lie below our prefix, with their paths from there.
	artifacts []bundle.Artifact
	// denied is true where the account may not look for a mirror.
	denied bool
}

// readNeighbours looks for a mirror at each prefix of the repositories. That needs no catalog, which many registries deny.
func (s *scanner) readNeighbours(ctx context.Context, repositories []string, into *stock) error {
	// Each is a path from our prefix.
	roots := sets.New[string]()
	for _, repository := range repositories {
		for root := path.Dir(repository); root != "." && !names.HoldsDocuments(repository); root = path.Dir(root) {
			roots.Insert(root)
		}
	}
	for up, prefix := "..", into.prefix; prefix != "" && prefix != "."; up, prefix = up+"/..", path.Dir(prefix) {
		roots.Insert(up)
	}
	var mu sync.Mutex
	found, err := parallel.Gather(ctx, registry.Concurrency, sets.List(roots), func(ctx context.Context, root string) (neighbour, error) {
		n, releases := neighbour{location: s.fullName(root)}, path.Join(root, names.ReleasePath)
		tags, err := s.tags(ctx, releases)
		// Above a prefix lie the projects of others, and names that the registry does not take.
		if answer, answered := errors.AsType[*errcode.ErrorResponse](err); errors.Is(err, registry.ErrUnauthorized) || answered && !registry.Transient(answer.StatusCode) {
			n.denied = true
			return n, nil
		} else if err != nil {
			return n, err
		}
		mu.Lock()
		into.listed[releases] = sets.New(tags...)
		mu.Unlock()
		n.artifacts, err = s.artifactsAt(ctx, root, tags)
		return n, err
	})
	into.neighbours = found
	return err
}

func (s *scanner) artifactsAt(ctx context.Context, root string, tags []string) (artifacts []bundle.Artifact, _ error) {
	ours := s.location() + "/"
	for _, tag := range tags {
		if _, err := versionmap.ParseVersion(tag); err != nil {
			continue
		}
		r := release{version: tag, at: place{path: path.Join(root, names.ReleasePath)}}
		if err := s.readUntrusted(ctx, &r); err != nil && (r.at.digest != "" || !errors.Is(err, registry.ErrNotFound)) {
			return nil, fmt.Errorf("nothing was deleted, as the mirror %s may share content with this one, and its release %s cannot be read: %w", s.fullName(root), tag, err)
		}
		for _, a := range r.artifacts() {
			if shared, below := strings.CutPrefix(s.fullName(path.Join(root, a.Path)), ours); below {
				a.Path = shared
				artifacts = append(artifacts, a)
			}
		}
	}
	return artifacts, nil
}
