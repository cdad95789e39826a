package helm

import (
	"context"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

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
