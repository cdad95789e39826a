package pullcheck

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/distribution/reference"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// Names maps each registry to one image that a service pulls from it under that name. A redirect serves all of
// a registry's images or none, so that one stands for the rest. A registry that only needs its redirect maps to "".
type Names map[string]string

func (n Names) registries() []string { return slices.Sorted(maps.Keys(n)) }

// only returns those that pass a test.
func (n Names) only(keep func(registry, image string) bool) Names {
	kept := maps.Clone(n)
	maps.DeleteFunc(kept, func(registry, image string) bool { return !keep(registry, image) })
	return kept
}

// Redirectable returns an image's registry, and whether a redirect to the mirror, which keeps the path, would find the image.
func Redirectable(image bundle.Image, mirror *bundle.Repository) (registry string, ok bool) {
	ref, err := reference.ParseNamed(image.Ref)
	if err != nil {
		return "", false
	}
	own, _, _ := strings.Cut(mirror.Location(), "/")
	// The updater's chart has the host registry.invalid until it is given the mirror.
	registry = reference.Domain(ref)
	return registry, registry != own && registry != "registry.invalid" && reference.Path(ref) == image.Path
}

// ChooseNames picks the smallest image of each registry, as every node will download it.
func ChooseNames(ctx context.Context, mirror *bundle.Repository, images []bundle.Image) Names {
	byRegistry := map[string][]bundle.Image{}
	for _, image := range images {
		if registry, ok := Redirectable(image, mirror); ok {
			byRegistry[registry] = append(byRegistry[registry], image)
		}
	}
	names := Names{}
	for registry, images := range byRegistry {
		names[registry] = smallest(ctx, mirror, images)
	}
	return names
}

// smallest prefers a name with a tag alone, which asks more of a redirect than one with a digest.
func smallest(ctx context.Context, mirror *bundle.Repository, images []bundle.Image) string {
	const inFlight = 8
	type sized struct {
		ref  string
		size int64
	}
	if tagged := slices.DeleteFunc(slices.Clone(images), func(i bundle.Image) bool { return strings.Contains(i.Ref, "@") }); len(tagged) > 0 {
		images = tagged
	}
	if len(images) == 1 {
		return images[0].Ref
	}
	sizes := parallel.Map(inFlight, images, func(image bundle.Image) sized {
		size, err := mirror.DownloadSize(ctx, image.Artifact)
		if err != nil {
			size = math.MaxInt64 // The check Artifacts reports that.
		}
		return sized{image.Ref, size}
	})
	return slices.MinFunc(sizes, func(a, b sized) int { return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.ref, b.ref)) }).ref
}

const provedMark = "=proved"

// standing is a node's v1.RedirectsAnnotation: the registries that have been seen to there, and for each whether a pull has proved it.
type standing map[string]bool

func standingOf(n kubeadm.Node) standing {
	s := standing{}
	for entry := range strings.SplitSeq(n.Annotations[v1.RedirectsAnnotation], ",") {
		if registry, proved := strings.CutSuffix(strings.TrimSpace(entry), provedMark); registry != "" {
			s[registry] = proved
		}
	}
	return s
}

func (s standing) proved(registry, _ string) bool { return s[registry] }

// lacks returns the names that have yet to be seen to or, if a proof is wanted, proved.
func (s standing) lacks(names Names, prove bool) Names {
	return names.only(func(registry, image string) bool {
		proved, seen := s[registry]
		return !seen || prove && image != "" && !proved
	})
}

func (s standing) String() string {
	entries := slices.Sorted(maps.Keys(s))
	for i, registry := range entries {
		if s[registry] {
			entries[i] += provedMark
		}
	}
	return strings.Join(entries, ",")
}
