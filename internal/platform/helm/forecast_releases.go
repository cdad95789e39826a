package helm

import (
	"context"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
)

const helmSecrets = "Helm's Secrets"

// tracked is a Helm release at some point of the route.
type tracked struct {
	name Name
	history
	// err is why nothing is known about it.
	err error
	// today is its live revision in the real cluster.
	today *release.Release
	// onRoute is true if a step that is not excluded names it, and planned once a step has changed it on paper.
	onRoute, planned bool
	// unrendered is true if the manifest of its planned revision is not known.
	unrendered bool
	// named is true if the plan speaks of it.
	named bool
	// preHooks are the hooks of the route so far that run before the manifest is sent.
	preHooks []object
}

// deployed returns the revision that is in force, or nil.
func (t *tracked) deployed() *release.Release {
	if live := t.live(); t.err == nil && live != nil && live.Info.Status == common.StatusDeployed {
		return live
	}
	return nil
}

// lastSeen returns the live revision or, where its manifest is not known, today's.
func (t *tracked) lastSeen() *release.Release {
	if t.unrendered {
		return t.today
	}
	return t.live()
}

func (f *forecast) sortedReleases() []*tracked {
	return slices.SortedFunc(maps.Values(f.releases), func(a, b *tracked) int { return a.name.compare(b.name) })
}

// readReleases reads all releases or, failing that, those of the route.
func (f *forecast) readReleases(ctx context.Context, hops []Hop) {
	f.releases = releasesOf(hops)
	kubernetes := slices.ContainsFunc(hops, func(h Hop) bool { return h.Kubernetes != "" })
	stored, listErr := f.cluster.listStored(ctx, "")
	for name := range stored {
		if f.releases[name] == nil {
			f.releases[name] = &tracked{name: name}
		}
	}
	parallel.Do(parallelReads, slices.Collect(maps.Values(f.releases)), func(t *tracked) {
		t.history, t.err = f.readRelease(ctx, t.name, stored)
		t.today = t.live()
	})
	f.listErr = listErr
	f.noteUnread(kubernetes)
}

func releasesOf(hops []Hop) map[Name]*tracked {
	releases := map[Name]*tracked{}
	for _, hop := range hops {
		for _, step := range slices.Concat(hop.Before, hop.After) {
			if t := releases[step.Name]; t == nil || !t.onRoute {
				releases[step.Name] = &tracked{name: step.Name, onRoute: !step.Excluded, named: true}
			}
		}
	}
	return releases
}

// readRelease tries the release's own namespace if stored is nil, as a user may have permissions only there.
func (f *forecast) readRelease(ctx context.Context, name Name, stored map[Name][]storedRevision) (h history, err error) {
	if stored == nil {
		if stored, err = f.cluster.listStored(ctx, name.Namespace); err != nil {
			return nil, err
		}
	}
	return f.cluster.readHistory(ctx, stored[name])
}

// noteUnread gives each check one finding for all the Secrets that were refused.
func (f *forecast) noteUnread(kubernetes bool) {
	var everywhere []v1.CheckName
	if kubernetes {
		everywhere = []v1.CheckName{v1.CheckChartKubernetes, v1.CheckRemovedAPIs}
	}
	if f.listErr != nil {
		f.unseen(helmSecrets, f.listErr, everywhere...)
	}
	for _, t := range f.sortedReleases() {
		checks := everywhere
		if t.onRoute {
			checks = allChecks
		}
		if isUnread(t.err) {
			f.unseen(helmSecrets, t.err, checks...)
		} else if t.err != nil {
			f.unseen(t.name.object(), t.err, checks...)
		}
	}
}

func (f *forecast) checkLock(t *tracked) {
	if cause, remedy := t.locked(); cause != "" {
		f.problem(v1.CheckHelmReleases, v1.ReasonHelmReleasePending, t.name, "", cause, remedy)
	}
}

// checkOwnership looks, as Helm does, at the objects that the draft adds to the release.
func (f *forecast) checkOwnership(ctx context.Context, t *tracked, d *draft) {
	added := f.cluster.without(d.objects, manifestOf(t.lastSeen()))
	taken, err := f.cluster.taken(ctx, t.name, added)
	if err != nil {
		f.unseen(t.name.object(), err, v1.CheckHelmReleases)
	}
	for _, o := range slices.DeleteFunc(taken, f.deletedEarlier) {
		if !f.leavesTemplatedCRD(ctx, t, o) {
			f.problem(v1.CheckHelmReleases, v1.ReasonObjectNotManaged, t.name, whyTaken(o), whyTaken(o), takenRemedy(o, t.name))
		}
	}
}

func (f *forecast) leavesTemplatedCRD(ctx context.Context, t *tracked, o object) bool {
	if o.Kind != crdKind {
		return false
	}
	one := f.newTrial(o, fromManifest, true)
	f.cluster.readLive(ctx, one)
	return f.leavesCRD(ctx, t, one)
}

// deletedEarlier reports whether an earlier step has removed the object's release, or has dropped the object from it.
func (f *forecast) deletedEarlier(o object) bool {
	t, id := f.releases[ownerOf(&o)], f.cluster.idOf(o)
	if t == nil || !t.planned || hasKeepPolicy(o) || holdsData(o.Kind) || f.spared.Has(id) {
		return false
	}
	return !f.cluster.idsOf(manifestOf(t.last())).Has(id)
}
