// Package mirror looks after a registry that releases have been loaded into: it audits the content,
// prunes old releases, and writes the settings with which nodes pull from it.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// Mirror is the releases below one prefix of a registry.
type Mirror struct {
	repository *bundle.Repository
	client     *registry.Client
	report     func(bundle.Progress)
}

// New joins two views of one location: the repository judges releases as a cluster does, and the
// client reaches what lies below them. Calls of report never overlap.
func New(repository *bundle.Repository, client *registry.Client, report func(bundle.Progress)) *Mirror {
	return &Mirror{repository: repository, client: client, report: report}
}

// Close drops idle connections.
func (m *Mirror) Close() {
	m.repository.Close()
	m.client.Close()
}

func (m *Mirror) location() string { return m.repository.Location() }

// fullName takes a path from the prefix, which may lead out of it.
func (m *Mirror) fullName(repository string) string { return path.Join(m.location(), repository) }

func (m *Mirror) step(format string, args ...any) {
	m.report(bundle.Progress{Step: fmt.Sprintf(format, args...)})
}

// versions lists the release tags, oldest first. To have none is an error, as a mistyped prefix looks the same.
func (m *Mirror) versions(ctx context.Context) ([]string, error) {
	versions, err := m.repository.Versions(ctx)
	if err != nil {
		return nil, err
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("%s holds no release; check the address and the prefix, or load a bundle into it", m.location())
	}
	slices.SortFunc(versions, compareVersions)
	return versions, nil
}

func compareVersions(a, b string) int { return semver.MustParse(a).Compare(semver.MustParse(b)) }

// outage returns err if it means that nothing more can be asked. A registry also answers 500
// for a single damaged file, so it is asked for something else to tell the two apart.
func (m *Mirror) outage(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, registry.ErrUnreachable) {
		if _, probeErr := m.repository.Versions(ctx); probeErr != nil {
			return err
		}
	}
	return nil
}
