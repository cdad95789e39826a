package authoring

import (
	"path"
	"strings"

	"github.com/distribution/reference"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// move is a service's way to another version.
type move struct {
	releasefile.Service
	former, next source
	// showed and shows hold the images of the two charts. Each is nil if its chart cannot be rendered on this machine.
	showed, shows sets.Set[string]
}

// versionStep is a version before and after a move, without a leading "v". to is empty if it is not known.
type versionStep struct{ from, to string }

// stepIn finds the service's version in a tag, a path or a URL. Images follow the binary rather than its chart, so appVersion comes first.
func (m *move) stepIn(text string) (versionStep, bool) {
	steps := []versionStep{{m.former.appVersion, m.next.appVersion}, {m.former.version, m.next.version}}
	if m.next.appVersion == "" && sameVersion(m.former.appVersion, m.former.version) {
		steps = steps[1:]
	}
	for _, step := range steps {
		if holdsVersion(text, step.from) {
			return versionStep{strings.TrimPrefix(step.from, "v"), strings.TrimPrefix(step.to, "v")}, true
		}
	}
	return versionStep{}, false
}

// holdsVersion passes over a version such as "7" or "latest", which too many tags have.
func holdsVersion(text, version string) bool {
	return strings.Contains(version, ".") && withVersion(text, strings.TrimPrefix(version, "v"), "") != text
}

// follow returns an entry as the new version needs it, or else says why that is not known.
func (m *move) follow(entry releasefile.Image) (raised releasefile.Image, doubt string) {
	name, tag := splitImage(entry.Ref)
	step, holds := m.stepIn(tag)
	switch {
	case !holds && m.former.appVersion == "" && m.former.local == nil:
		return entry, "its tag does not hold the chart's version, and the appVersion is not known on this machine"
	case !holds:
		return entry, "its tag does not hold the service's version"
	case step.to == "":
		return entry, "its tag holds " + step.from + ", and what follows that is not known on this machine"
	case step.to == step.from:
		return entry, ""
	case strings.Count(tag, step.from) > 1:
		return entry, "its tag holds " + step.from + " more than once"
	}
	raised = replaced(entry, name+":"+withVersion(tag, step.from, strings.ReplaceAll(step.to, "+", "_")))
	if from := withVersion(entry.From, step.from, step.to); from != entry.From && !strings.Contains(from, "@") {
		raised.From = from
	}
	if raised.From == releasefile.Gap {
		return entry, "it comes from " + entry.From + ", which does not tell where the new one is"
	}
	return raised, ""
}

// replaced gives an entry another reference. A "from" that would put the old content under the new name becomes a gap.
func replaced(entry releasefile.Image, ref string) releasefile.Image {
	oldName, oldTag := splitImage(entry.Ref)
	name, tag := splitImage(ref)
	next := releasefile.Image{Ref: ref, From: entry.From, As: entry.As, For: entry.For}
	switch {
	case name != oldName:
		next.From, next.As = "", ""
	case ref == entry.Ref && strings.EqualFold(entry.Next, keep):
		return entry
	case ref == entry.Ref || entry.From == "" || isRepository(entry.From):
	case oldTag != "" && tag != "" && strings.HasSuffix(entry.From, ":"+oldTag):
		next.From = strings.TrimSuffix(entry.From, oldTag) + tag
	default:
		next.From = releasefile.Gap
	}
	return next
}

// isRepository is true for a "from" in which a build looks for the entry's own tag.
func isRepository(from string) bool {
	named, err := reference.ParseNormalizedNamed(strings.TrimPrefix(strings.TrimPrefix(from, "docker://"), "oci://"))
	return err == nil && reference.IsNameOnly(named)
}

// splitImage leaves a digest out.
func splitImage(ref string) (name, tag string) {
	tagged, _, _ := strings.Cut(ref, "@")
	if _, tag, found := strings.Cut(path.Base(tagged), ":"); found {
		return strings.TrimSuffix(tagged, ":"+tag), tag
	}
	return tagged, ""
}

// imagesOf renders a chart as a build would. A failure is left to the build, which explains it.
func (n *successor) imagesOf(c *chart.Chart, entry releasefile.Service, kubernetes string) (shown sets.Set[string]) {
	if c == nil {
		return nil
	}
	options := helmchart.RenderOptions{Name: entry.Name, Namespace: entry.Namespace, KubeVersion: kubernetes, APIVersions: n.former.APIVersions}
	for _, given := range n.imageValuesOf(entry) {
		options.Values = util.CoalesceTables(given, runtime.DeepCopyJSON(entry.Values))
		findings, ok := renderedImages(c, options)
		if ok && shown == nil {
			shown = sets.New[string]()
		}
		for _, found := range findings {
			shown.Insert(found.Ref)
		}
	}
	return shown
}

// imageValuesOf starts with no values at all.
func (n *successor) imageValuesOf(entry releasefile.Service) []values {
	all := []values{{}}
	for _, name := range entry.ImageValues {
		if text, err := safetext.ReadFile(n.path(name), releasefile.MaxSize); err == nil {
			if given, err := helmchart.LoadValues(text); err == nil {
				all = append(all, given)
			}
		}
	}
	return all
}
