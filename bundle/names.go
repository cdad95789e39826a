package bundle

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// The repositories below a registry's prefix that are not images.
const (
	releasePath  = "shturval/release"
	channelPath  = "shturval/channel"
	programsPath = "shturval/kubernetes"
	chartsPath   = "shturval/charts/"
)

const (
	chartConfigType  = "application/vnd.cncf.helm.config.v1+json"
	chartContentType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

const (
	maxDocumentSize = 4 << 20
	maxChartSize    = 100 << 20
	maxProgramSize  = 1 << 30
)

var programNames = []string{"kubeadm", "kubelet", "kubectl"}

// programTitle marks the layer that holds a program. It is also the name under which `oras pull` saves it.
func programTitle(name string) string { return name + ".tar.gz" }

func isReleaseTag(tag string) bool {
	version, err := versionmap.ParseVersion(tag)
	return err == nil && version.String() == tag
}

func mapTag(channel string, revision int64) string {
	return fmt.Sprintf("%s-%d", channel, revision)
}

// highestRevision returns false if no tag is one of the channel's.
func highestRevision(tags []string, channel string) (highest int64, found bool) {
	for _, tag := range tags {
		revision, err := strconv.ParseInt(strings.TrimPrefix(tag, channel+"-"), 10, 64)
		if err == nil && revision >= highest && tag == mapTag(channel, revision) {
			highest, found = revision, true
		}
	}
	return highest, found
}

// digestTag keeps a manifest from a registry's clean-up of untagged content.
// It is not "sha256-<hex>", as that tag belongs to the list of the manifest's referrers.
func digestTag(d digest.Digest) string { return "digest-" + d.Encoded() }

func newArtifact(path, tag string, manifest ocispec.Descriptor) Artifact {
	return Artifact{Path: path, Tag: tag, MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size}
}

func (a Artifact) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: a.MediaType, Digest: a.Digest, Size: a.Size}
}

// name is how messages call the artifact.
func (a Artifact) name() string {
	if a.Tag == "" {
		return a.Path + "@" + a.Digest.String()
	}
	return a.Path + ":" + a.Tag
}

func (a Artifact) validate() error {
	if !registry.ValidPath(a.Path) || a.Path == releasePath || a.Path == channelPath || a.Tag != "" && !registry.ValidTag(a.Tag) {
		return fmt.Errorf("%.200q is not a valid name for an artifact", a.name())
	}
	return oci.Validate(a.descriptor())
}
