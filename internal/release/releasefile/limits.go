package releasefile

import (
	"cmp"
	"fmt"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// MaxSize bounds a release file.
const MaxSize = 1 << 20

var errTooLarge = fmt.Errorf("the file is over the limit of %d MiB", MaxSize>>20)

const (
	maxExpandedSize = 8 << 20
	maxDepth        = 100
	maxKeys         = 1000

	maxServices         = 500
	maxRemovals         = 500
	maxImages           = 5000
	maxAPIVersions      = 10000
	maxDependencies     = 100
	maxImageValues      = 32
	maxReplaces         = 32
	maxPlatforms        = 16
	maxKubernetesImages = 100
)

// checkCost comes before decoding, which is what would pay.
func checkCost(data []byte) error {
	if len(data) > MaxSize {
		return errTooLarge
	}
	budget := safetext.YAMLBudget{Size: maxExpandedSize, Depth: maxDepth, Keys: maxKeys}
	return budget.Check(data)
}

func (f *File) checkCounts() error {
	err := cmp.Or(atMost("services", len(f.Services), maxServices), atMost("remove", len(f.Remove), maxRemovals), atMost("images", len(f.Images), maxImages),
		atMost("apiVersions", len(f.APIVersions), maxAPIVersions))
	if err != nil {
		return err
	}
	for _, s := range f.installed() {
		if err := cmp.Or(atMost("dependsOn", len(s.DependsOn), maxDependencies), atMost("imageValues", len(s.ImageValues), maxImageValues),
			atMost("images", len(s.Images), maxImages), atMost("replaces", len(s.Replaces), maxReplaces)); err != nil {
			return fmt.Errorf("service %.70q: %w", s.Name, err)
		}
	}
	if k := f.Kubernetes; k != nil {
		return cmp.Or(atMost("kubernetes.programs", len(k.Programs), maxPlatforms), atMost("kubernetes.images", len(k.Images), maxKubernetesImages))
	}
	return nil
}

func atMost(list string, count, limit int) error {
	if count > limit {
		return fmt.Errorf("%s has %d entries, over the limit of %d", list, count, limit)
	}
	return nil
}
