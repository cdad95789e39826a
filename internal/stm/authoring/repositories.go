package authoring

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/helmpath"
	repo "helm.sh/helm/v4/pkg/repo/v1"
)

// Repositories are those of "helm repo add", with the indexes that Helm has cached. Nothing is downloaded.
type Repositories []repository

type repository struct {
	name, url string
	index     func() (*repo.IndexFile, error)
}

// ReadRepositories takes Helm's repositories.yaml, which need not exist, and its cache folder.
func ReadRepositories(file, cache string) (Repositories, error) {
	known, err := repo.LoadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read Helm's repositories in %s: %w", file, err)
	}
	var list Repositories
	for _, entry := range known.Repositories {
		if entry == nil {
			continue
		}
		if address, err := url.Parse(entry.URL); err == nil {
			address.User, address.RawQuery = nil, "" // Both can hold a secret.
			index := filepath.Join(cache, helmpath.CacheIndexFile(entry.Name))
			list = append(list, repository{entry.Name, address.String(), sync.OnceValues(func() (*repo.IndexFile, error) { return repo.LoadIndexFile(index) })})
		}
	}
	return list, nil
}

// find returns the sources that have the very chart: many publishers have a "redis 1.0.0".
func (list Repositories) find(c *chart.Metadata) (sources []string) {
	for _, r := range list {
		if found := r.entry(c); found != nil && found.AppVersion == c.AppVersion && found.Description == c.Description && found.Home == c.Home {
			if text := r.source(c); checkURL(text) == nil && !slices.Contains(sources, text) {
				sources = append(sources, text)
			}
		}
	}
	return sources
}

// expand turns "REPOSITORY/CHART", as "helm install" takes it, into a source. It leaves other text as it is.
func (list Repositories) expand(typed string, c *chart.Metadata) string {
	for _, r := range list {
		if typed == r.name+"/"+c.Name {
			return r.source(c)
		}
	}
	return typed
}

// appVersion looks a chart's source up. It returns "" if no cached index has it.
func (list Repositories) appVersion(text string) string {
	address, _ := cutQuery(text)
	match := versionedURL.FindStringSubmatch(address)
	if match == nil {
		return ""
	}
	c := &chart.Metadata{Name: path.Base(match[1]), Version: match[2]}
	for _, r := range list {
		// An index is slow to read. Any of them may point into a registry.
		if !strings.HasPrefix(address, "oci://") && completed(r.url, c) != address {
			continue
		}
		if found := r.entry(c); found != nil && (completed(r.url, c) == address || r.source(c) == address) {
			return found.AppVersion
		}
	}
	return ""
}

func (r repository) entry(c *chart.Metadata) *repo.ChartVersion {
	index, err := r.index()
	if err != nil {
		return nil // Without a cached index the chart's source is asked for.
	}
	versions := index.Entries[c.Name]
	if i := slices.IndexFunc(versions, func(v *repo.ChartVersion) bool { return v.Version == c.Version }); i >= 0 {
		return versions[i]
	}
	return nil
}

func (r repository) source(c *chart.Metadata) string {
	// Some indexes only point into a registry.
	if found := r.entry(c); found != nil && len(found.URLs) > 0 && strings.HasPrefix(found.URLs[0], "oci://") {
		return completed(found.URLs[0], c)
	}
	return completed(r.url, c)
}
