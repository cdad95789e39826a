package helmchart

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/klauspost/compress/gzip"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Pack returns a chart's .tgz archive, with values merged into its defaults. Helm's own packer
// will not do, as it records file times and writes subcharts in random order.
func Pack(c *chart.Chart, values map[string]any) ([]byte, error) {
	files := map[string][]byte{}
	for _, file := range c.Raw {
		files[file.Name] = file.Data
	}
	if len(values) > 0 {
		merged, err := yaml.Marshal(util.CoalesceTables(values, c.Values))
		if err != nil {
			return nil, fmt.Errorf("merge values: %w", err)
		}
		files[chartutil.ValuesfileName] = merged
	}
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(oci.Header(path.Join(c.Name(), name), 0o644, int64(len(files[name])))); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(archive.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// CheckInstallable refuses a chart that Helm would render but not install.
func CheckInstallable(c *chart.Chart) error {
	if c.Metadata.Type == "library" {
		return errors.New("a library chart cannot be installed")
	}
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == wanted.Name }) {
			return fmt.Errorf("its dependency %s is not in charts/; run helm dependency build", wanted.Name)
		}
	}
	return nil
}
