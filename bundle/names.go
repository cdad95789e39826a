package bundle

import (
	"fmt"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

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

func (a Artifact) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: a.MediaType, Digest: a.Digest, Size: a.Size}
}

// Reference is PATH:TAG, or PATH@DIGEST for one without a tag.
func (a Artifact) Reference() string {
	if a.Tag == "" {
		return a.Path + "@" + a.Digest.String()
	}
	return a.Path + ":" + a.Tag
}

func (a Artifact) validate() error {
	if !registry.ValidPath(a.Path) || names.HoldsDocuments(a.Path) || a.Tag != "" && !registry.ValidTag(a.Tag) {
		return fmt.Errorf("%.200q is not a valid name for an artifact", a.Reference())
	}
	return oci.Validate(a.descriptor())
}
