package build

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// doubtfulWait is how long a host that may be no registry can hold up a build.
const doubtfulWait = 30 * time.Second

// answer is what its origin says about a candidate.
type answer struct {
	image imagesource.Image
	err   error
}

// errNoImage is the answer of a registry that has something else under the name, such as a chart.
var errNoImage = errors.New("its registry holds something other than a container image there")

// chooseImages gives each service the images that are certain, that the publisher vouches for, or that their origin confirms.
func (b *builder) chooseImages(ctx context.Context, services []*plannedService) error {
	vouched := b.vouchedImages(services)
	candidates := map[string]images.Finding{}
	for _, s := range services {
		for _, f := range s.Images() {
			if !vouched[f.Ref] && f.Confidence >= candidates[f.Ref].Confidence {
				candidates[f.Ref] = f
			}
		}
	}
	if err := b.askOrigins(ctx, candidates); err != nil {
		return err
	}
	included := slices.Collect(maps.Keys(vouched))
	for ref, a := range b.answers {
		if a.err == nil {
			included = append(included, ref)
		}
	}
	repositories := untagged(included)
	for _, s := range services {
		b.found = append(b.found, bundle.ServiceImages{Release: string(b.file.Version), Service: s.entry.Name, Images: b.imagesOf(s, repositories)})
	}
	return nil
}

// untagged returns the names that an operator may complete to one of the images: with a tag, or with a registry as well.
func untagged(refs []string) map[string]bool {
	names := map[string]bool{}
	for _, ref := range refs {
		for name, more := images.Repository(ref), true; more; _, name, more = strings.Cut(name, "/") {
			if full, err := images.Normalize(name); err == nil {
				names[images.Repository(full)] = true
			}
		}
	}
	return names
}

// vouchedImages returns those that need no confirmation, and whose absence fails the build.
func (b *builder) vouchedImages(services []*plannedService) map[string]bool {
	vouched := map[string]bool{}
	for ref := range b.entries {
		vouched[ref] = true
	}
	for _, s := range services {
		for ref := range s.listed {
			vouched[ref] = true
		}
		for _, f := range s.Images() {
			if f.Confidence == images.Certain || b.entryFor(f.Ref).From != "" {
				vouched[f.Ref] = true
			}
		}
	}
	return vouched
}

func (b *builder) askOrigins(ctx context.Context, candidates map[string]images.Finding) error {
	refs := slices.Sorted(maps.Keys(candidates))
	var down sync.Map
	answers := parallel.Map(bundleformat.SourceConcurrency, refs, func(ref string) answer { return b.askOrigin(ctx, candidates[ref], &down) })
	b.answers = map[string]answer{}
	for i, ref := range refs {
		b.answers[ref] = answers[i]
	}
	return ctx.Err()
}

// askOrigin waits only once for a host that is down.
func (b *builder) askOrigin(ctx context.Context, candidate images.Finding, down *sync.Map) (a answer) {
	ref, err := reference.ParseNamed(candidate.Ref)
	if err != nil || candidate.Blocker != "" {
		return answer{err: cmp.Or(err, errors.New(candidate.Blocker))}
	}
	if known, ok := down.Load(reference.Domain(ref)); ok {
		a, _ = known.(answer)
		return a
	}
	if candidate.Confidence == images.Possible {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, doubtfulWait)
		defer cancel()
	}
	if a.image, a.err = b.pull(ctx, ref, ref); a.err == nil && !isImage(a.image.Root) {
		a.err = errNoImage
	}
	if errors.Is(a.err, bundle.ErrUnreachable) {
		down.Store(reference.Domain(ref), a)
	}
	return a
}

func isImage(root oci.Blob) bool {
	links, err := oci.ParseLinks(root)
	return err == nil && (links.Config == nil || types.MediaType(links.Config.MediaType).IsConfig())
}

// imagesOf fills in the service's images, and returns them with those that are left out and worth a word.
func (b *builder) imagesOf(s *plannedService, repositories map[string]bool) []bundle.FoundImage {
	found := map[string]bundle.FoundImage{}
	for _, f := range s.Images() {
		switch err := b.answers[f.Ref].err; {
		case err == nil:
			found[f.Ref] = bundle.FoundImage{Ref: f.Ref, Where: f.Where}
			s.into.Chart.Images = append(s.into.Chart.Images, f.Ref)
			if slices.Contains(s.Static, f.Ref) {
				s.into.Chart.Static = append(s.into.Chart.Static, f.Ref)
			}
		case repositories[f.Ref]:
		// Only a plain no settles it. Registries refuse both what is private and what does not exist.
		case f.Confidence > images.Possible || !errors.Is(err, bundle.ErrNotFound) && !errors.Is(err, errNoImage):
			found[f.Ref] = bundle.FoundImage{Ref: f.Ref, Where: f.Where, LeftOut: err.Error()}
			b.warn("service %s may need the image %s (%s), which is left out: %v; %s", s.entry.Name, f.Ref, f.Where[0], err, remedyFor(f))
		}
	}
	for ref, where := range s.listed {
		found[ref] = bundle.FoundImage{Ref: ref, Where: slices.Concat(found[ref].Where, []string{where})}
		s.into.Images = append(s.into.Images, ref)
	}
	slices.Sort(s.into.Images)
	return slices.SortedFunc(maps.Values(found), func(a, b bundle.FoundImage) int { return strings.Compare(a.Ref, b.Ref) })
}

func remedyFor(f images.Finding) string {
	if f.Ref == images.Repository(f.Ref) {
		return "if it does, list it with its tag under the service's images"
	}
	return `if it does, list it under the service's images, with "from" if it is kept elsewhere`
}
