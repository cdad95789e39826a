package bundle

import (
	"fmt"
	"regexp"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/names"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	chartConfigType  = "application/vnd.cncf.helm.config.v1+json"
	chartContentType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

const maxProgramSize = 1 << 30

var programNames = []string{"kubeadm", "kubelet", "kubectl"}

// hostFileName keeps a name from leaving its folder.
var hostFileName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$`)

// programTitle marks the layer that holds a program. It is also the name under which `oras pull` saves it.
func programTitle(name string) string { return name + ".tar.gz" }

func isReleaseTag(tag string) bool {
	version, err := versionmap.ParseVersion(tag)
	return err == nil && version.String() == tag
}

// highestRevision returns false if no tag is one of the channel's.
func highestRevision(tags []string, channel string) (highest int64, found bool) {
	for _, tag := range tags {
		if name, revision, ok := names.ParseMapTag(tag); ok && name == channel && revision >= highest {
			highest, found = revision, true
		}
	}
	return highest, found
}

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
	if !registry.ValidPath(a.Path) || names.HoldsDocuments(a.Path) || a.Tag != "" && !registry.ValidTag(a.Tag) {
		return fmt.Errorf("%.200q is not a valid name for an artifact", a.name())
	}
	return oci.Validate(a.descriptor())
}
