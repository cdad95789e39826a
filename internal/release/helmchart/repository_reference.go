package helmchart

import (
	"errors"
	"net/url"
	"path"
	"strings"
)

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
