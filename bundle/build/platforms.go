package build

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
)

// wants reports whether the bundle is to serve a platform, such as "linux/amd64".
func (b *builder) wants(platform string) bool {
	return len(b.Platforms) == 0 || slices.Contains(b.Platforms, platform)
}

// narrow leaves out an image's other platforms, which gives it another digest.
func (b *builder) narrow(ctx context.Context, ref reference.Named, image imagesource.Image) (imagesource.Image, error) {
	if len(b.Platforms) == 0 {
		return image, nil
	}
	has, err := image.Platforms(ctx)
	if err != nil {
		return image, err
	}
	lacking := slices.DeleteFunc(slices.Clone(b.Platforms), func(p string) bool { return slices.Contains(has, p) })
	if len(has) > 0 && len(lacking) > 0 {
		b.warn("image %s is only for %s, so it cannot run on %s nodes", ref, strings.Join(has, ", "), strings.Join(lacking, " or "))
	}
	// Whoever names a digest may ask the mirror for just that one.
	if _, pinned := ref.(reference.Digested); pinned {
		return image, nil
	}
	return image.Only(ctx, b.wants)
}

// checkBinaryPlatforms refuses a wanted platform whose nodes could not be updated.
func (b *builder) checkBinaryPlatforms() error {
	for _, platform := range b.Platforms {
		if k := b.file.Kubernetes; k != nil && k.Programs[platform] == "" {
			return fmt.Errorf("the bundle is to serve %s, but the release has no Kubernetes binaries for it; add it to kubernetes.platforms or kubernetes.programs", platform)
		}
	}
	return nil
}
