package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

// imageNeed is an image, and the platforms of the nodes that may have to run it.
type imageNeed struct {
	bundle.Artifact
	platforms []string
	// check is Platforms where a node must run it, and ChartImages where a chart may keep it off some nodes.
	check v1.CheckName
}

func (s *snapshot) imageNeeds() (needs []imageNeed) {
	seen := map[bundle.Artifact]bool{}
	add := func(a bundle.Artifact, check v1.CheckName, platforms []string) {
		if !seen[a] && len(platforms) > 0 {
			seen[a], needs = true, append(needs, imageNeed{a, platforms, check})
		}
	}
	for _, stop := range s.readable() {
		if leg, changes := s.legs[stop.Version]; changes {
			for _, image := range leg.Kubernetes.Images {
				add(image.Artifact, v1.CheckPlatforms, leg.PlatformsOf(image))
			}
		}
		// Node pods run the updater's image.
		if image, has := helm.UpdaterImage(stop.Release); has && len(s.legs) > 0 {
			add(image.Artifact, v1.CheckPlatforms, s.platform)
		}
		for _, image := range stop.Release.Images {
			add(image.Artifact, v1.CheckChartImages, s.platform)
		}
	}
	return needs
}

// checkPlatforms looks in the mirror for each image in the nodes' own architectures.
func (s *snapshot) checkPlatforms(ctx context.Context) (found report.Findings) {
	needs := s.imageNeeds()
	if s.Mirror == nil && len(needs) > 0 {
		found.Unknown(v1.CheckPlatforms, "The images", "their architectures cannot be seen without the mirror")
		return found
	}
	lists := parallel.Map(registry.Concurrency, needs, func(need imageNeed) report.Findings { return s.checkImage(ctx, need) })
	return slices.Concat(lists...)
}

func (s *snapshot) checkImage(ctx context.Context, need imageNeed) (found report.Findings) {
	object := strings.TrimSuffix("Image "+need.Path+":"+need.Tag, ":")
	has, err := s.Mirror.Platforms(ctx, need.Artifact)
	lacking := slices.DeleteFunc(slices.Clone(need.platforms), func(p string) bool { return slices.Contains(has, p) })
	if err != nil {
		found.Unread(object, err, need.check)
	} else if len(has) > 0 && len(lacking) > 0 {
		remedy := "ask the publisher for a release with that architecture"
		if need.check == v1.CheckChartImages {
			remedy += ", or keep its pods off those nodes and waive this check"
		}
		found.Add(need.check, v1.ReasonPlatformMissing, object,
			fmt.Sprintf("it is only for %s, and the cluster has %s nodes", strings.Join(has, ", "), strings.Join(lacking, " and ")), remedy)
	}
	return found
}
