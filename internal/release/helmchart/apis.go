package helmchart

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/client-go/kubernetes/scheme"
)

var stableVersion = regexp.MustCompile(`^v[0-9]+$`)

// stableAPIs returns Kubernetes' own APIs that are on by default. Helm alone knows their versions and not their kinds.
var stableAPIs = sync.OnceValue(func() []string {
	apis := []string{"apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1/APIService"}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if stableVersion.MatchString(kind.Version) {
			apis = append(apis, kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	return apis
})

// knownAPIs returns the APIs that are sure to be served, each by its kind and by its version.
func knownAPIs(given []string) []string {
	apis := slices.Concat(stableAPIs(), given)
	for _, api := range apis {
		if i := strings.LastIndex(api, "/"); strings.Count(api, "/") == 2 || strings.HasPrefix(api, "v1/") {
			apis = append(apis, api[:i])
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// AsksAboutAPIs reports whether the APIs of a cluster may change what a chart renders.
func AsksAboutAPIs(c *chart.Chart) bool {
	return slices.ContainsFunc(sources(c), func(text string) bool { return strings.Contains(text, "APIVersions") })
}

// sources returns the texts that a chart and its subcharts may run as templates.
func sources(c *chart.Chart) (texts []string) {
	for _, file := range slices.Concat(c.Templates, c.Files, c.Raw) {
		texts = append(texts, string(file.Data))
	}
	for _, subchart := range c.Dependencies() {
		texts = append(texts, sources(subchart)...)
	}
	return texts
}

// listener stands in for .Capabilities.APIVersions, and notes what it is asked.
type listener struct {
	asked map[string]bool
	has   func(api string) bool
}

// Has is called by templates.
func (l listener) Has(api string) bool {
	l.asked[api] = true
	return l.has(api)
}

var quotedAPI = regexp.MustCompile(`"([a-z0-9.-]+/v[0-9][a-z0-9]*(?:/[A-Za-z0-9]+)?)"`)

// OpenQuestions returns the APIs that a chart asks about and that Render can only guess at, sorted.
func OpenQuestions(ctx context.Context, c *chart.Chart, o RenderOptions) []string {
	known, assumed := common.VersionSet(knownAPIs(o.APIVersions)), assumedAPIs(o)
	asked := map[string]bool{}
	// Some questions are put only after a yes, and some only after a no.
	for _, has := range []func(string) bool{assumed.Has, func(string) bool { return true }} {
		if _, err := renderFiles(ctx, c, o, o.cluster(nil), &listener{asked, has}); err == nil {
			continue
		}
		// The chart may read the APIs as a list, or fail before its last question.
		for _, text := range slices.DeleteFunc(sources(c), func(text string) bool { return !strings.Contains(text, "APIVersions") }) {
			for _, match := range quotedAPI.FindAllStringSubmatch(text, -1) {
				asked[match[1]] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(asked)), known.Has)
}

func assumedAPIs(o RenderOptions) common.VersionSet {
	return slices.Concat(common.DefaultVersionSet, knownAPIs(o.APIVersions))
}

// Assumes returns the answer that Render gives to a question about an API.
func Assumes(o RenderOptions, api string) bool { return assumedAPIs(o).Has(api) }

// Otherwise is Render with the opposite answers about some APIs.
func Otherwise(ctx context.Context, c *chart.Chart, o RenderOptions, apis []string) ([]byte, error) {
	served := assumedAPIs(o)
	absent := slices.DeleteFunc(slices.Clone(apis), served.Has)
	served = slices.DeleteFunc(served, func(api string) bool { return slices.Contains(apis, api) })
	revision, err := ForCluster(ctx, c, o, o.cluster(slices.Concat(served, knownAPIs(absent))))
	return revision.stream(), err
}
