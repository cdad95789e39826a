package helm

import (
	"bytes"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// pins maps the names of a release's images to their references in the mirror, by digest.
type pins map[string]string

// pinImages knows each image by its original name, and by its name in the mirror,
// which is what a chart renders once the administrator's values point there.
func (w Wanted) pinImages() pins {
	p := pins{}
	if w.Unpinned {
		return p
	}
	for _, image := range w.Platform.Images {
		if slices.Contains(w.Chart.Static, image.Ref) {
			continue
		}
		pinned := w.Mirror.Reference(image.Artifact)
		p[image.Ref] = pinned
		if mirrored, err := images.Normalize(w.Mirror.Location() + "/" + image.Path + ":" + image.Tag); err == nil {
			p[mirrored] = pinned
		}
	}
	return p
}

// rewrite leaves an image that the release does not hold, as that is the administrator's.
func (p pins) rewrite(manifests string) (string, error) {
	pinned, err := images.Rewrite([]byte(manifests), func(ref string) (string, bool) {
		to, ok := p[ref]
		return to, ok
	})
	return string(pinned), err
}

// textEnd parts the texts of a draft while they are one stream.
const textEnd = "\n--- # The next text of the draft.\n"

// pin does the post-renderer's work, and like it decides for all texts at once.
func (d *draft) pin(p pins) error {
	texts, stream := []*string{&d.Manifest, &d.running}, []string{d.Manifest, d.running}
	for _, hook := range d.Hooks {
		texts = append(texts, &hook.Manifest)
		stream = append(stream, hook.Manifest)
	}
	pinned, err := p.rewrite(strings.Join(stream, textEnd))
	if err != nil {
		return err
	}
	for i, text := range strings.SplitN(pinned, textEnd, len(texts)) {
		*texts[i] = text
	}
	return nil
}

// everything returns a revision's manifest and all its hooks.
func everything(r *release.Release) []byte {
	stream := []byte(r.Manifest)
	for _, hook := range r.Hooks {
		stream = append(append(stream, "\n---\n"...), hook.Manifest...)
	}
	return stream
}

// unpinnedIn returns the Ref of each of the release's images that manifests still give by its original name.
func (w Wanted) unpinnedIn(manifests string) []string {
	refs := make([]string, len(w.Platform.Images))
	for i, image := range w.Platform.Images {
		refs[i] = image.Ref
	}
	// Manifests that cannot be read are reported where they are rendered or parsed.
	named, _ := images.Among([]byte(manifests), refs)
	return named
}

// ownNames returns the Ref of each image that a revision, or an operator of it, pulls by its original name.
func (w Wanted) ownNames(r *release.Release) []string {
	names := slices.Concat(w.Listed, w.Chart.Static, w.unpinnedIn(r.Manifest+"\n---\n"+deployHooks(r)))
	if w.Unpinned && r.Manifest == "" {
		names = append(names, w.Chart.Images...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// content identifies the chart and its images, so that a service that two releases share is not upgraded again.
func (w Wanted) content() string {
	if w.Unpinned {
		return fingerprint(w.reference(w.Chart.Artifact) + " unpinned")
	}
	return w.contentWith(func(string) bool { return false })
}

func (w Wanted) contentWith(also func(ref string) bool) string {
	text := w.reference(w.Chart.Artifact)
	for _, image := range w.Platform.Images {
		if slices.Contains(w.Chart.Images, image.Ref) || also(image.Ref) {
			text += " " + w.reference(image.Artifact)
		}
	}
	return fingerprint(text)
}

func fingerprint(text string) string {
	const labelLength = 40
	return digest.FromString(text).Encoded()[:labelLength]
}

// madeBy reports whether a revision of ours has the wanted chart and images.
func (w Wanted) madeBy(r *release.Release) bool {
	label := r.Labels[contentLabel]
	// Updater 0.1.0 also counted every image that no chart names.
	if label != w.content() && (w.Unpinned || label != w.contentWith(w.inNoChart)) {
		return false
	}
	return r.Labels[platformLabel] == w.Platform.Version || w.Mirror == nil || !w.repins(r)
}

// repins reports whether a revision would be pinned differently now. The cluster's values can bring any of the release's images.
func (w Wanted) repins(r *release.Release) bool {
	p, before := w.pinImages(), everything(r)
	after, err := images.Rewrite(before, func(ref string) (string, bool) {
		if strings.HasPrefix(ref, w.Mirror.Location()+"/") && p[ref] == "" {
			ref = withoutDigest(ref)
		}
		to, ok := p[ref]
		return to, ok
	})
	return err != nil || !bytes.Equal(before, after)
}

// reference does without a mirror for Forecast, which can then still compare the releases of a route with each other.
func (w Wanted) reference(a bundle.Artifact) string {
	if w.Mirror == nil {
		return a.Path + ":" + a.Tag + "@" + a.Digest.String()
	}
	return w.Mirror.Reference(a)
}

func (w Wanted) inNoChart(ref string) bool {
	if u := w.Platform.Updater; u != nil && u.Chart != nil && slices.Contains(u.Chart.Images, ref) {
		return false
	}
	return !slices.ContainsFunc(all(w.Platform), func(s bundle.Service) bool { return slices.Contains(s.Chart.Images, ref) })
}
