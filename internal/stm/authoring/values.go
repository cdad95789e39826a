package authoring

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// standIn replaces text that a chart needs, whatever it says.
const standIn = "placeholder"

var (
	imageKey = regexp.MustCompile(`(?i)image|registry|repository|tag|digest|version`)
	// imageLabel is the name of a flag or a variable that hands an image on.
	imageLabel = regexp.MustCompile(`(?i)^(-+|([a-z]+[-_.])*)([a-z]+[-_.])*images?([-_.][a-z]+)*$`)
	flagName   = regexp.MustCompile(`^--?[\w.-]+=`)
)

// values are Helm's, and so have no type.
type values = map[string]any

// sieve finds those of an administrator's values that decide which images a chart uses, so that a build finds
// them in later versions of the chart too. What passes is a boolean, a piece of an image's name, or a word that
// the chart's own templates spell out.
type sieve struct {
	chart   *chart.Chart
	options helmchart.RenderOptions
	cluster setting
	// images are those of the deployed revision.
	images []string
	// onlyCertain passes over the images in arguments, variables and the like.
	onlyCertain bool
}

// setting is the cluster that a chart is rendered for.
type setting struct {
	kubernetes  string
	apiVersions []string
	// running holds the images of its pods.
	running sets.Set[string]
}

// believed leaves out what only looks like an image, as that may be a secret, unless a pod runs it.
func (c setting) believed(findings []images.Finding) (refs []string) {
	for _, found := range findings {
		if found.Confidence >= images.Likely || c.running.Has(found.Ref) {
			refs = append(refs, found.Ref)
		}
	}
	return refs
}

// imageValues takes the chart with its subcharts where whole is not nil. exact is true if the chart was seen to
// use the same images with the result as with the administrator's values.
func imageValues(ctx context.Context, r helm.Installed, whole *chart.Chart, cluster setting) (kept values, exact bool) {
	if len(r.Values) == 0 {
		return nil, true
	}
	s := sieve{chart: cmp.Or(whole, r.Chart), cluster: cluster, images: cluster.believed(manifestImages(r))}
	s.options = helmchart.RenderOptions{Name: r.Name.Name, Namespace: r.Name.Namespace, KubeVersion: cluster.kubernetes, APIVersions: cluster.apiVersions}
	// A pinned tag that equals today's default changes nothing yet, and will.
	pinned := filter(r.Values, "", s.namesImage)
	if whole != nil || !hasSubcharts(r) {
		// An image within a longer text cannot be kept without it. The other values are still worth finding.
		for _, s.onlyCertain = range []bool{false, true} {
			if kept, ok := s.minimal(ctx, r.Values); ok {
				return util.CoalesceTables(kept, pinned), true
			}
		}
	}
	switches := filter(r.Values, "", func(_ string, value any) bool { _, is := value.(bool); return is })
	return s.rendering(ctx, util.CoalesceTables(switches, pinned)), false
}

var fromSubchart = regexp.MustCompile(`(?m)^# Source: [^/]+/charts/`)

func hasSubcharts(r helm.Installed) bool {
	return len(r.Chart.Metadata.Dependencies) > 0 || fromSubchart.MatchString(r.Manifest)
}

func manifestImages(r helm.Installed) []images.Finding {
	// A manifest that cannot be searched still has its running pods.
	found, _ := images.Scan([]byte(r.Manifest))
	return found
}

// renderedImages renders as a build does. Its errors can quote the values, and are dropped.
func renderedImages(c *chart.Chart, o helmchart.RenderOptions) (findings []images.Finding, ok bool) {
	given := o.Values
	var installed []byte
	for _, upgrade := range []bool{false, true} {
		o.Values, o.Upgrade = runtime.DeepCopyJSON(given), upgrade
		manifests, err := helmchart.Render(c, o)
		// A chart may refuse an upgrade unless it finds what it has installed.
		if err != nil && upgrade {
			o.Values, o.Installed = runtime.DeepCopyJSON(given), installed
			manifests, err = helmchart.Render(c, o)
		}
		installed = manifests
		found, scanErr := images.Scan(manifests)
		if err != nil || scanErr != nil {
			return nil, false
		}
		findings = append(findings, found...)
	}
	return findings, true
}

func (s sieve) render(ctx context.Context, v values) (refs []string, ok bool) {
	if ctx.Err() != nil {
		return nil, false
	}
	s.options.Values = v
	findings, ok := renderedImages(s.chart, s.options)
	findings = slices.DeleteFunc(findings, func(found images.Finding) bool { return s.onlyCertain && found.Confidence != images.Certain })
	return s.cluster.believed(findings), ok
}

// minimal takes away all values that make no difference to the images.
func (s sieve) minimal(ctx context.Context, all values) (values, bool) {
	want, ok := s.render(ctx, all)
	kept := values{}
	same := func() bool {
		got, ok := s.render(ctx, kept)
		return ok && slices.Equal(got, want)
	}
	if !ok || same() {
		return kept, ok
	}
	kept = runtime.DeepCopyJSON(all)
	s.reduce(kept, func(any) {}, same)
	return kept, same()
}

// reduce changes a value in place, or through set, as far as same stays true.
func (s sieve) reduce(value any, set func(any), same func() bool) {
	switch value := value.(type) {
	case values:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			item := value[key]
			if delete(value, key); !same() {
				value[key] = item
				s.reduce(item, func(to any) { value[key] = to }, same)
			}
		}
	case []any:
		for i := len(value) - 1; i >= 0; i-- {
			shorter := slices.Delete(slices.Clone(value), i, i+1)
			if set(shorter); same() {
				value = shorter
				continue
			}
			set(value)
			s.reduce(value[i], func(to any) { value[i] = to }, same)
		}
	case string:
		if set(standIn); !same() && (s.inImage(flagName.ReplaceAllString(value, "")) || imageLabel.MatchString(value) || s.spelledOut(value)) {
			set(value)
		}
	case float64:
		if set(1.0); !same() && (value == 0 || s.inImage(value)) {
			set(value)
		}
	}
}

// rendering leaves out the values that the chart refuses without others, if it can be rendered here at all.
func (s sieve) rendering(ctx context.Context, all values) values {
	renders := func(v values) bool { _, ok := s.render(ctx, v); return ok }
	if renders(all) || !renders(values{}) {
		return all
	}
	good := map[string]bool{}
	return filter(all, "", func(path string, _ any) bool {
		good[path] = true
		good[path] = renders(filter(all, "", func(path string, _ any) bool { return good[path] }))
		return good[path]
	})
}

func (s sieve) namesImage(path string, value any) bool {
	return imageKey.MatchString(path) && s.inImage(value)
}

func (s sieve) inImage(value any) bool {
	switch value.(type) {
	case string, float64:
		text := fmt.Sprint(value)
		return text != "" && slices.ContainsFunc(s.images, func(ref string) bool { return strings.Contains(ref, text) })
	}
	return false
}

func (s sieve) spelledOut(word string) bool {
	quoted := []byte(strconv.Quote(word))
	return word == "" || bytes.Contains(s.chart.Schema, quoted) ||
		slices.ContainsFunc(s.chart.Templates, func(f *common.File) bool { return bytes.Contains(f.Data, quoted) }) ||
		slices.ContainsFunc(s.chart.Dependencies(), func(c *chart.Chart) bool { return sieve{chart: c}.spelledOut(word) })
}

// filter copies the values that keep accepts, in the order of their paths. It does not look into lists.
func filter(all values, prefix string, keep func(path string, value any) bool) values {
	kept := values{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if table, is := all[key].(values); is {
			if table = filter(table, prefix+key+".", keep); len(table) > 0 {
				kept[key] = table
			}
		} else if keep(prefix+key, all[key]) {
			kept[key] = all[key]
		}
	}
	return kept
}
