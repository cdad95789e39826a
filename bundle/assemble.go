package bundle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// ServiceImages is what a build has learnt about the images of one service.
type ServiceImages struct {
	Release string       `json:"release"`
	Service string       `json:"service"`
	Images  []FoundImage `json:"images"`
}

// FoundImage is an image that a chart shows or that the publisher lists.
type FoundImage struct {
	Ref string `json:"ref"`
	// Where reads like "Deployment operator: argument --engine-image".
	Where []string `json:"where"`
	// LeftOut says why the bundle lacks it, if it does.
	LeftOut string `json:"leftOut,omitempty"`
}

// Found returns the images of each service. Only a bundle that comes from a build knows them.
func (b *Bundle) Found() []ServiceImages { return b.found }

// Assemble is how package build makes a bundle of what it has gathered. Closing the bundle calls release.
func Assemble(ctx context.Context, name string, c *bundleformat.Collection, found []ServiceImages, release func() error) (*Bundle, error) {
	b := &Bundle{name: name, found: found, close: release}
	return b, b.assemble(ctx, c, nil)
}

// assemble makes b the bundle of what was gathered.
func (b *Bundle) assemble(ctx context.Context, c *bundleformat.Collection, leftOut *delta) (err error) {
	all := index{Index: ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}, Delta: leftOut}
	for _, name := range slices.Sorted(maps.Keys(c.Entries)) {
		all.Manifests = append(all.Manifests, c.Entries[name])
	}
	if b.index, err = json.Marshal(all); err != nil {
		return err
	}
	b.blobs = c.Blobs
	return b.readIndex(ctx)
}
