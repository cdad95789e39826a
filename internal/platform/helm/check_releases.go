package helm

import (
	"context"
	"slices"

	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func (f *forecast) checkLock(t *tracked) {
	if cause, remedy := t.locked(); cause != "" {
		f.problem(v1.CheckHelmReleases, v1.ReasonHelmReleasePending, t.name, "", cause, remedy)
	}
}

// checkOwnership looks, as Helm does, at the objects that the draft adds to the release.
func (f *forecast) checkOwnership(ctx context.Context, t *tracked, d *draft) {
	had := f.listed(t.lastSeen())
	added := slices.DeleteFunc(slices.Clone(d.objects), func(o object) bool { return had.Has(f.cluster.idOf(o)) })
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
	if one.err == nil {
		f.cluster.readLive(ctx, one)
	}
	return f.leavesCRD(ctx, t, one)
}

// listed returns the objects of a revision's manifest, which has been parsed before.
func (f *forecast) listed(r *release.Release) sets.Set[objectID] {
	ids := sets.New[objectID]()
	if r == nil {
		return ids
	}
	objects, _ := objectsOf(r, "")
	for _, o := range objects {
		ids.Insert(f.cluster.idOf(o))
	}
	return ids
}

// deletedEarlier reports whether an earlier step has removed the object's release, or has dropped the object from it.
func (f *forecast) deletedEarlier(o object) bool {
	t := f.releases[owner(o)]
	switch {
	case t == nil || !t.planned || o.Annotations[kube.ResourcePolicyAnno] == kube.KeepPolicy || holdsData(o.Kind) || f.spared.Has(f.cluster.idOf(o)):
		return false
	case t.last() == nil:
		return true
	}
	return !f.listed(t.last()).Has(f.cluster.idOf(o))
}
