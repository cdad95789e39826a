package helm

import (
	"context"
	"fmt"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// noteDropped records what Helm deletes of a release once only some objects are left in it, and notes what stays. by is nil for a removal.
func (f *forecast) noteDropped(ctx context.Context, t *tracked, left []object, by *rehearsal) {
	f.cluster.rendered[t.name] = f.cluster.idsOf(left)
	if t.lastSeen() == nil {
		return
	}
	had := manifestOf(t.lastSeen())
	although := noLongerRendered
	if by == nil {
		although = releaseGoes
		had, _ = objectsOf(t.last(), t.lastSeen().Manifest)
		f.noteDeleteHooks(ctx, t)
	}
	dropped := slices.DeleteFunc(f.cluster.without(flatten(had), left), func(o object) bool {
		return by == nil && !holdsData(o.Kind) && hasKeepPolicy(o)
	})
	stay, err := f.cluster.spare(ctx, t.name, dropped, although)
	f.noteSurvivors(t, stay, err)
	for _, o := range dropped {
		if id := f.cluster.idOf(o); !stay.has(id) && !holdsData(o.Kind) && !hasKeepPolicy(o) {
			f.ahead[id] = plannedAction{deleted, by}
		}
	}
}

func (f *forecast) noteDeleteHooks(ctx context.Context, t *tracked) {
	hooks, _ := parse(hooksOn(t.last().Hooks, release.HookPreDelete, release.HookPostDelete), t.name.Namespace) // Helm has parsed them.
	stay, err := f.cluster.spareHooks(ctx, t.name, hooks)
	f.noteSurvivors(t, stay, err)
	all := flatten(slices.Concat(hooks, manifestOf(t.last())))
	for _, o := range hooks {
		if what := destroys(o, all); what != "" {
			f.note(v1.CheckChartObjects, v1.ReasonDataKept, t.name.object(), o.Name, fmt.Sprintf("its delete hook %s %s is not run, as its command says %q", o.Kind, o.Name, what))
		}
	}
}

func (f *forecast) noteSurvivors(t *tracked, stay survivors, err error) {
	if err != nil {
		f.unseen(t.name.object(), err, v1.CheckChartObjects)
	}
	for _, s := range stay {
		f.spared.Insert(s.id)
		f.note(v1.CheckChartObjects, v1.ReasonDataKept, s.id.String(), "", "stays, "+s.why+" ("+t.name.object()+")")
	}
}

// keepHooks follows the keeper, and returns the trials less those of the hooks that stay as they are.
func (f *forecast) keepHooks(ctx context.Context, t *tracked, d *draft, trials []*trial) []*trial {
	stay, err := f.cluster.spareHooks(ctx, t.name, d.hooks)
	f.noteSurvivors(t, stay, err)
	return slices.DeleteFunc(trials, func(one *trial) bool { return one.origin == fromHook && stay.has(one.id) })
}

// keepSizes follows the keeper, and writes the sizes that stay into the trials.
func (f *forecast) keepSizes(ctx context.Context, t *tracked, s Step, d *draft, trials []*trial) {
	h := t.history
	if t.planned && t.today != nil {
		h = history{t.today}
	}
	scaler := newScaler(f.cluster, h, hooksAt(release.HookPreUpgrade, d.hooks), s.Wanted)
	for _, one := range trials {
		if one.origin != fromManifest || one.err != nil {
			continue
		}
		sizes, err := scaler.kept(ctx, one.id, one.wanted, one.live)
		if err != nil {
			f.unseen(t.name.object(), err, v1.CheckChartObjects)
			continue
		}
		for _, size := range sizes {
			f.note(v1.CheckChartObjects, v1.ReasonSizeKept, one.id.String(), size.path.String(), size.String())
		}
		resize(one.wanted, sizes)
		stay, err := f.cluster.spareScaledDown(ctx, one.id, one.wanted, one.live)
		f.noteSurvivors(t, stay, err)
	}
}
