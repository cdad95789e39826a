package helm

import (
	"bytes"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/images"
)

// pins maps the names of a release's images to their references in the mirror, by digest.
type pins map[string]string

// pinImages knows each image by its original name, and by its name in the mirror,
// which is what a chart renders once the administrator's values point there.
func (w Wanted) pinImages() pins {
	p := pins{}
	for _, image := range w.Platform.Images {
		pinned := w.Mirror.Reference(image.Artifact)
		p[image.Ref] = pinned
		if mirrored, err := images.Normalize(w.Mirror.Location() + "/" + image.Path + ":" + image.Tag); err == nil {
			p[mirrored] = pinned
		}
	}
	return p
}

// Run is Helm's post-renderer. An image that the release does not hold is the administrator's, and stays.
func (p pins) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) {
	pinned, err := images.Rewrite(manifests.Bytes(), func(ref string) (string, bool) {
		to, ok := p[ref]
		return to, ok
	})
	return bytes.NewBuffer(pinned), err
}

// content identifies the chart and its images, so that a service that two releases share is not upgraded again.
func (w Wanted) content() string {
	const labelLength = 40
	text := w.reference(w.Chart.Artifact)
	for _, image := range w.Platform.Images {
		// An image that no chart names may be in any: an operator gets its operands' images as arguments.
		if slices.Contains(w.Chart.Images, image.Ref) || !w.inSomeChart(image.Ref) {
			text += " " + w.reference(image.Artifact)
		}
	}
	return digest.FromString(text).Encoded()[:labelLength]
}

// reference does without a mirror for Forecast, which can then still compare the releases of a route with each other.
func (w Wanted) reference(a bundle.Artifact) string {
	if w.Mirror == nil {
		return a.Path + ":" + a.Tag + "@" + a.Digest.String()
	}
	return w.Mirror.Reference(a)
}

func (w Wanted) inSomeChart(ref string) bool {
	if u := w.Platform.Updater; u != nil && u.Chart != nil && slices.Contains(u.Chart.Images, ref) {
		return true
	}
	if n := w.Platform.NodeConfig; n != nil && slices.Contains(n.Chart.Images, ref) {
		return true
	}
	for _, service := range w.Platform.Services {
		if slices.Contains(service.Chart.Images, ref) {
			return true
		}
	}
	return false
}
