// Package bundleformat has what the writer and the readers of a bundle share: its constants, and its content on the way into one.
package bundleformat

import (
	"errors"
	"regexp"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Version is the version of the bundle and release format that is written.
const Version = 1

// The media types of a Helm chart.
const (
	ChartConfigType  = "application/vnd.cncf.helm.config.v1+json"
	ChartContentType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// MaxChartSize bounds a packaged chart.
const MaxChartSize = 100 << 20

// MaxBinarySize bounds a binary.
const MaxBinarySize = 1 << 30

// SourceConcurrency is kind to the public registries that a build reads from.
const SourceConcurrency = 8

// BinaryNames are the binaries that a release has for each platform.
var BinaryNames = []string{"kubeadm", "kubelet", "kubectl"}

// HostFileName keeps a name from leaving its folder.
var HostFileName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$`)

// BinaryTitle marks the layer that holds a binary. It is also the name under which `oras pull` saves it.
func BinaryTitle(name string) string { return name + ".tar.gz" }

// ChartLayer finds the archive of a chart.
func ChartLayer(links oci.Links) (ocispec.Descriptor, error) {
	i := slices.IndexFunc(links.Layers, func(layer ocispec.Descriptor) bool { return layer.MediaType == ChartContentType })
	if i < 0 {
		return ocispec.Descriptor{}, errors.New("it is not a Helm chart")
	}
	return links.Layers[i], nil
}
