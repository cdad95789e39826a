package authoring

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

var (
	// versionedURL is oci://HOST/PATH:VERSION or https://REPOSITORY/NAME:VERSION, perhaps with a digest.
	versionedURL = regexp.MustCompile(`^((?:oci|https)://[^/]+/(?:[^@]*/)?[^/:@]+):([^/:@]+)(?:@sha256:[0-9a-f]+)?$`)
	// packagedName is how "helm package" names a file.
	packagedName = regexp.MustCompile(`-(v?\d+\.\d+\.\d+[^/]*)\.tgz$`)
)

// source is where a chart comes from.
type source struct {
	// text is for the release file.
	text string
	// version and appVersion are empty where they are not known.
	version, appVersion string
	// local is the chart, if it is on this machine.
	local *chart.Chart
}

// chartName returns "" where the source does not tell.
func (s source) chartName() string {
	address, _ := cutQuery(s.text)
	switch match := versionedURL.FindStringSubmatch(address); {
	case s.local != nil:
		return s.local.Name()
	case match != nil:
		return path.Base(match[1])
	case packagedName.MatchString(path.Base(address)):
		return packagedName.ReplaceAllString(path.Base(address), "")
	}
	return ""
}

func isURL(text string) bool { return strings.Contains(text, "://") }

// cutQuery splits a URL before its "?". Some repositories take a token there.
func cutQuery(text string) (address, query string) {
	address, _, _ = strings.Cut(text, "?")
	return address, text[len(address):]
}

// readSource takes a chart as a release file names it.
func (d *Draft) readSource(text string) (source, error) {
	if !isURL(text) {
		c, err := readChart(d.path(text))
		if err != nil {
			return source{}, err
		}
		return source{text, c.Metadata.Version, c.Metadata.AppVersion, c}, nil
	}
	address, _ := cutQuery(text)
	if match := versionedURL.FindStringSubmatch(address); match != nil {
		// A tag holds "_" for "+".
		return source{text: text, version: strings.ReplaceAll(match[2], "_", "+")}, nil
	}
	if match := packagedName.FindStringSubmatch(address); match != nil {
		return source{text: text, version: match[1]}, nil
	}
	return source{text: text}, nil
}

// typedSource takes a chart as the command line names it.
func (d *Draft) typedSource(typed string) (source, error) {
	if isURL(typed) {
		if err := checkURL(typed); err != nil {
			return source{}, err
		}
		return d.readSource(typed)
	}
	text, err := d.existing(typed)
	if err != nil {
		return source{}, fmt.Errorf("%w; write %s", err, releasefile.ChartForms)
	}
	c, err := readChart(typed)
	if err != nil {
		return source{}, err
	}
	return source{text, c.Metadata.Version, c.Metadata.AppVersion, c}, nil
}

func checkURL(text string) error {
	switch address, err := url.Parse(text); {
	case err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "oci":
		return errors.New("a chart's URL starts with https:// or oci://, and a host")
	case address.User != nil:
		return errors.New("leave the login out of the URL, as the release file would show it")
	}
	return nil
}

// completed adds a chart's name and version to the URL of its repository.
func completed(typed string, c *chart.Metadata) string {
	address, query := cutQuery(typed)
	address = strings.TrimRight(address, "/")
	switch {
	case !isURL(address) || versionedURL.MatchString(address) || strings.Contains(address, ".tgz") || strings.Contains(address, "@"):
		return address + query
	// Many classic repositories are named after their chart, so only an OCI path can end with the chart itself.
	case strings.HasPrefix(address, "oci://") && path.Base(address) == c.Name:
		return address + ":" + c.Version
	}
	return strings.TrimSuffix(address, "/index.yaml") + "/" + c.Name + ":" + c.Version + query
}

func (d *Draft) existing(typed string) (string, error) {
	if _, err := os.Stat(typed); err != nil {
		return "", fmt.Errorf("%s: %w", typed, errors.Unwrap(err))
	}
	return d.relative(typed)
}

// programs words the folders of --programs for the release file.
func (d *Draft) programs(typed map[string]string) (map[string]string, error) {
	folders := map[string]string{}
	for _, platform := range slices.Sorted(maps.Keys(typed)) {
		folder := typed[platform]
		var err error
		switch {
		case !releasefile.ValidPlatform(platform):
			err = errors.New("write a platform such as linux/amd64")
		case !isURL(folder):
			folder, err = d.existing(folder)
		case !strings.HasPrefix(folder, "https://"):
			err = errors.New("give a folder or an https:// URL")
		}
		if err != nil {
			return nil, fmt.Errorf("--programs %s: %w", platform, err)
		}
		folders[platform] = folder
	}
	return folders, nil
}

func readChart(name string) (*chart.Chart, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return helmchart.ReadFolder(name)
	}
	archive, err := safetext.ReadFile(name, bundleformat.MaxChartSize)
	if err != nil {
		return nil, err
	}
	return helmchart.Unpack(archive)
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }
