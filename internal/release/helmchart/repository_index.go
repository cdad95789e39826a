package helmchart

import (
	"cmp"
	_ "crypto/sha256" // go-digest supports only the algorithms that are linked in.
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/agnivade/levenshtein"
	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// MaxIndexSize bounds an index.yaml.
const MaxIndexSize = 100 << 20

// Index lists the versions of each chart in a repository. Helm's repo.IndexFile is read only from a file, and holds each
// version's whole Chart.yaml, which is most of a large index.
type Index struct {
	Entries map[string][]Entry `json:"entries" yaml:"entries"`
}

// Entry is one version of a chart.
type Entry struct {
	Version string   `json:"version" yaml:"version"`
	Sum     string   `json:"digest" yaml:"digest"`
	URLs    []string `json:"urls" yaml:"urls"`
}

// ParseIndex reads an index.yaml, which may also be JSON.
func ParseIndex(data []byte) (*Index, error) {
	data = safetext.UTF8(data)
	unmarshal := yaml.Unmarshal
	if json.Valid(data) {
		unmarshal = json.Unmarshal
	}
	var index Index
	if err := unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("it is not the index of a Helm repository: %.200s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if len(index.Entries) == 0 {
		return nil, errors.New("it lists no charts")
	}
	return &index, nil
}

// Find returns a version of a chart. A leading v matters only where the repository has both spellings.
func (x *Index) Find(name, version string) (Entry, error) {
	entries := x.Entries[name]
	if len(entries) == 0 {
		return Entry{}, fmt.Errorf("the repository has no chart %s; the closest names are %s", name, strings.Join(x.namesLike(name), ", "))
	}
	bare := strings.TrimPrefix(version, "v")
	for _, spelling := range []string{version, bare, "v" + bare} {
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Version == spelling }); i >= 0 {
			return entries[i], nil
		}
	}
	return Entry{}, fmt.Errorf("the repository has no version %s of %s; the closest are %s", version, name, strings.Join(versionsNear(entries, version), ", "))
}

// suggestions is how many names a message offers, and how many versions on either side.
const suggestions = 3

func (x *Index) namesLike(name string) []string {
	distances := map[string]int{}
	for other := range x.Entries {
		if distances[other] = levenshtein.ComputeDistance(name, other); strings.Contains(other, name) {
			distances[other] = 0
		}
	}
	names := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(distances[a]-distances[b], cmp.Compare(a, b)) })
	return names[:min(len(names), suggestions)]
}

// versionsNear returns the newest if wanted is no version, as "latest" is not.
func versionsNear(entries []Entry, wanted string) (near []string) {
	var versions []*semver.Version
	for _, entry := range entries {
		if v, err := semver.NewVersion(entry.Version); err == nil {
			versions = append(versions, v)
		}
	}
	slices.SortFunc(versions, (*semver.Version).Compare)
	at := len(versions)
	if v, err := semver.NewVersion(wanted); err == nil {
		at, _ = slices.BinarySearchFunc(versions, v, (*semver.Version).Compare)
	}
	for _, v := range versions[max(0, at-suggestions):min(len(versions), at+suggestions)] {
		near = append(near, v.Original())
	}
	return near
}

// Digest returns that of the chart's archive, or "" if the index gives none.
func (e Entry) Digest() (digest.Digest, error) {
	if e.Sum == "" {
		return "", nil
	}
	d := digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(strings.ToLower(e.Sum), "sha256:"))
	if d.Validate() != nil {
		return "", fmt.Errorf("its digest in index.yaml, %.80q, is not a SHA-256 sum", e.Sum)
	}
	return d, nil
}

// Reference is a chart in a repository, written https://REPOSITORY/NAME:VERSION.
type Reference struct {
	// Repository ends with a slash. It keeps a login and a query that were written.
	Repository    *url.URL
	Name, Version string
}

// ParseReference reports false for any other URL, such as that of an archive.
func ParseReference(location string) (Reference, bool) {
	u, err := url.Parse(location)
	if err != nil || u.Scheme != "https" {
		return Reference{}, false
	}
	name, version, found := strings.Cut(path.Base(u.Path), ":")
	if !found || name == "" || version == "" || strings.HasSuffix(version, ".tgz") {
		return Reference{}, false
	}
	return Reference{Repository: u.JoinPath("../"), Name: name, Version: version}, true
}

// Index is the URL of the repository's index.
func (r Reference) Index() string { return r.Repository.JoinPath("index.yaml").String() }

// Archive is the URL of an entry's chart. As in Helm, a relative one inherits the repository's query.
func (r Reference) Archive(e Entry) (*url.URL, error) {
	if len(e.URLs) == 0 {
		return nil, errors.New("index.yaml gives no URL for it")
	}
	given, err := url.Parse(e.URLs[0])
	if err != nil {
		return nil, errors.New("its URL in index.yaml is not valid")
	}
	u := r.Repository.ResolveReference(given)
	if !given.IsAbs() && given.Host == "" && given.RawQuery == "" {
		u.RawQuery = r.Repository.RawQuery
	}
	return u, nil
}
