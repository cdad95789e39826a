package authoring

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/charts"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// updaterImage is what the updater's chart renders without a mirror, less the tag.
const updaterImage = "registry.invalid/shturval/updater"

var (
	chartVersions = regexp.MustCompile(`(?m)^(version|appVersion): *(\S+)`)
	pseudoVersion = regexp.MustCompile(`\d{14}-[0-9a-f]{12}`)
)

// UpdaterVersion returns the version of the updater that goes with a build of stm.
// One that is no release has the version of its chart, as "make image" does.
func UpdaterVersion(stm string) string {
	if version, err := versionmap.ParseVersion(stm); err == nil && !pseudoVersion.MatchString(stm) {
		return version.String()
	}
	text, _ := charts.Files.ReadFile(v1.Name + "/Chart.yaml")
	return string(chartVersions.FindSubmatch(text)[2])
}

// addUpdaterChart gives each version a folder of its own, so that a former release still builds the same.
func (d *Draft) addUpdaterChart(version string) (string, error) {
	folder := v1.Name + "-" + version
	d.Files = append(d.Files, d.path(folder))
	return "./" + folder, fs.WalkDir(charts.Files, v1.Name, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := charts.Files.ReadFile(name)
		if name = strings.TrimPrefix(name, v1.Name+"/"); name == "Chart.yaml" {
			data = chartVersions.ReplaceAll(data, []byte("$1: "+version))
		}
		d.writes = append(d.writes, write{path: d.path(path.Join(folder, name)), data: data})
		return err
	})
}

// imageSource checks a source as far as it is on this machine, and words it for the release file.
func (d *Draft) imageSource(ctx context.Context, typed, version string) (string, error) {
	typed = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(typed), "docker://"), "oci://")
	switch kind, rest, _ := strings.Cut(typed, ":"); kind {
	case "oci":
		dir, tag := imagesource.CutLayout(rest)
		if _, err := imagesource.FromLayout(ctx, dir, tag); err != nil {
			return "", fmt.Errorf("%s: %w", typed, err)
		}
		// Without the tag, a later "make image" would put a newer updater under this one's chart.
		if _, err := imagesource.FromLayout(ctx, dir, version); tag == "" && err == nil {
			tag = version
		}
		dir, err := d.relative(dir)
		return strings.TrimSuffix("oci:"+dir+":"+tag, ":"), err
	case "docker-archive":
		file, err := d.existing(rest)
		return kind + ":" + file, err
	}
	// Without a host, "dist/image" would be looked for on Docker Hub.
	if _, err := reference.ParseNamed(typed); err != nil {
		return "", fmt.Errorf("%q is not an image's source; write %s", typed, releasefile.ImageForms)
	}
	return typed, nil
}
