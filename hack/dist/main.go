// Command dist finishes a release's folder. It adds the packaged chart, and SHA256SUMS of that and of the given files:
//
//	dist --out DIR --version VERSION FILE...
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func main() {
	out := flag.String("out", "", "folder that holds the files")
	version := flag.String("version", "", "the chart's version and appVersion")
	flag.Parse()
	if err := run(*out, *version, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(out, version string, files []string) error {
	if _, err := versionmap.ParseVersion(version); err != nil {
		return err
	}
	chart := v1.Name + "-" + version + ".tgz"
	if err := writeChart(filepath.Join(out, chart), version); err != nil {
		return fmt.Errorf("package the chart: %w", err)
	}
	var sums []byte
	for _, name := range slices.Sorted(slices.Values(append(files, chart))) {
		data, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func writeChart(path, version string) error {
	chart, err := helmchart.ReadFolder(filepath.Join("charts", v1.Name))
	if err != nil {
		return err
	}
	chart.Metadata.Version, chart.Metadata.AppVersion = version, version
	for _, file := range chart.Raw {
		if file.Name == chartutil.ChartfileName {
			if file.Data, err = yaml.Marshal(chart.Metadata); err != nil {
				return err
			}
		}
	}
	archive, err := helmchart.Pack(chart, nil)
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o644)
}
