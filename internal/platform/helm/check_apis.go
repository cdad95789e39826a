package helm

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/removedapi"
)

// checkStoredAPIs looks at every manifest that is stored when Kubernetes removes some APIs.
func (f *forecast) checkStoredAPIs(removed []removedapi.API) {
	for _, t := range f.sortedReleases() {
		r := t.deployed()
		if r == nil || !mayName(r.Manifest, removed) {
			continue
		}
		objects, err := objectsOf(r, "")
		if err != nil {
			f.unseen(t.name.object(), err, v1.CheckRemovedAPIs)
		}
		for _, use := range f.goneAPIs(objects) {
			switch {
			case !slices.ContainsFunc(removed, func(api removedapi.API) bool { return api.GroupVersionKind == use.GroupVersionKind }):
			case t.planned:
				f.chartNames(t, "chart "+r.Chart.Name()+" "+r.Chart.Metadata.Version, use)
			default:
				f.manifestNames(t, use, "first upgrade it to a chart or to values that use a newer API, or uninstall it")
			}
		}
	}
}

// mayName spares the parsing of hundreds of manifests, which would take many seconds.
func mayName(manifest string, apis []removedapi.API) bool {
	return slices.ContainsFunc(apis, func(api removedapi.API) bool { return strings.Contains(manifest, api.GroupVersion().String()) })
}

// checkUpgradable finds what Helm fails on when it compares the stored manifest with the new one.
func (f *forecast) checkUpgradable(t *tracked) {
	if t.planned {
		return
	}
	for _, use := range f.goneAPIs(manifestOf(t.live())) {
		f.manifestNames(t, use, "correct the stored manifest, on which Helm's upgrade fails, for example with the plugin helm-mapkubeapis"+orExclude)
	}
}

func (f *forecast) checkRenderedAPIs(t *tracked, s Step, d *draft) {
	for _, use := range f.goneAPIs(slices.Concat(d.crds, d.applied())) {
		f.chartNames(t, s.chartName(), use)
	}
}

// apiUse is an object in a removed API.
type apiUse struct {
	removedapi.API
	name string
}

func (u apiUse) String() string {
	return fmt.Sprintf("%s %s in %s, which Kubernetes %s no longer serves", u.Kind, u.name, u.GroupVersion(), u.Removed)
}

// goneAPIs returns the objects whose API is removed by the version that the walk has reached.
func (f *forecast) goneAPIs(objects []object) []apiUse {
	var uses []apiUse
	for _, o := range objects {
		gvk := o.GroupVersionKind()
		if api, found := removedapi.Find(gvk); found && api.GoneIn(f.cluster.version) && !f.cluster.kinds.Has(gvk) {
			uses = append(uses, apiUse{api, o.Name})
		}
	}
	return uses
}

func (f *forecast) manifestNames(t *tracked, use apiUse, remedy string) {
	f.problem(v1.CheckRemovedAPIs, v1.ReasonRemovedAPIInManifest, t.name, "stored "+use.API.String(), "its stored manifest has "+use.String(), remedy)
}

func (f *forecast) chartNames(t *tracked, chart string, use apiUse) {
	f.problem(v1.CheckRemovedAPIs, v1.ReasonRemovedAPIInManifest, t.name, "rendered "+use.API.String(), chart+" renders "+use.String(),
		"change the values that ask for it, or choose a platform version whose chart uses a newer API")
}
