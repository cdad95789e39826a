package helm

import (
	"context"
	"errors"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

const (
	noteExcluded  = "is excluded"
	noteUnread    = "cannot be read from here"
	noteSameChart = "is upgraded only if the chart or its images differ, which only the mirror tells"
	allCharts     = "The charts"
)

func (s Step) change(action Action, note string) Change {
	change := Change{Service: s.Service, Release: s.Name.String(), Action: action, Note: note}
	if action != Keep {
		change.To = s.Chart.Version
	}
	return change
}

// unseen is the change to a release whose state is not known.
func (s Step) unseen() Change {
	if s.Excluded {
		return s.change(Keep, noteExcluded)
	}
	return s.change(Unknown, noteUnread)
}

func (f *forecast) step(ctx context.Context, s Step) (change Change) {
	t := f.releases[s.Name]
	live := t.live()
	switch {
	case s.Excluded || t.err != nil:
		change = s.unseen()
	case s.Remove:
		change = f.remove(ctx, t, s)
	default:
		change = f.ensure(ctx, t, s)
		if t.deployedByUs() && (change.Action != Keep || change.Note == "") {
			change.OwnNames = s.ownNames(t.last())
		}
	}
	if live != nil {
		change.From = live.Chart.Metadata.Version
	}
	return change
}

// remove follows Client.Remove.
func (f *forecast) remove(ctx context.Context, t *tracked, s Step) Change {
	if t.last() == nil {
		return s.change(Keep, notInstalled)
	}
	if change, refused := f.refuses(ctx, t, s); refused {
		return change
	}
	f.noteDropped(ctx, t, nil, nil)
	t.history, t.planned, t.unrendered = nil, true, false
	return s.change(Remove, "")
}

// ensure follows Client.Ensure.
func (f *forecast) ensure(ctx context.Context, t *tracked, s Step) Change {
	if t.otherChart(s.Wanted) != "" {
		change, _ := f.refuses(ctx, t, s)
		return change
	}
	if left := f.elsewhere(t, s); left != "" {
		return s.change(Keep, left)
	}
	if result, settled := t.settled(s.Wanted); settled {
		return s.change(Keep, result.Left)
	}
	// Without the mirror, the content of a revision that is really there cannot be compared with the wanted one.
	same := s.Mirror == nil && !t.planned && t.deployedByUs() && t.last().Chart.Metadata.Version == s.Chart.Version
	if same && t.last().Labels[platformLabel] == s.Platform.Version {
		return s.change(Keep, "")
	}
	if t.last() == nil {
		return f.deploy(ctx, t, s, s.change(Install, ""))
	}
	if change, left := f.leftAlone(ctx, t, s); left {
		return change
	}
	if same {
		return f.deploy(ctx, t, s, s.change(Unknown, noteSameChart))
	}
	f.checkLock(t)
	f.checkUpgradable(t)
	return f.deploy(ctx, t, s, s.change(Upgrade, ""))
}

// leftAlone reports whether a GitOps tool manages an installed release, or may do so.
func (f *forecast) leftAlone(ctx context.Context, t *tracked, s Step) (Change, bool) {
	if t.planned {
		return Change{}, false
	}
	manager, err := f.cluster.managerOf(ctx, t.live())
	return f.managed(t, s, manager, err)
}

func (f *forecast) managed(t *tracked, s Step, manager string, err error) (Change, bool) {
	if err != nil {
		t.err = err
		f.unseen(t.name.object(), err, allChecks...)
		return s.unseen(), true
	}
	return s.change(Keep, managedBy(manager)), manager != ""
}

// deploy checks the next revision as far as it can be seen, and adds it to the history.
func (f *forecast) deploy(ctx context.Context, t *tracked, s Step, change Change) Change {
	next := &release.Release{
		Name: s.Name.Name, Namespace: s.Name.Namespace, Version: t.nextRevision(), Labels: s.labels(t.nextRevision()),
		Info: &release.Info{Status: common.StatusDeployed}, Config: t.valuesFor(s.Wanted),
		Chart: &chart.Chart{Metadata: &chart.Metadata{Name: s.Chart.Name, Version: s.Chart.Version}},
	}
	if t.serverSide() {
		next.ApplyMethod = string(release.ApplyMethodServerSideApply)
	}
	var d *draft
	if unpacked := f.fetch(ctx, s); unpacked != nil {
		next.Chart.Metadata = unpacked.Metadata
		d = f.render(ctx, t, s, unpacked)
	}
	if d != nil && t.last() == nil {
		manager, err := f.cluster.manager(ctx, d.applied())
		if change, left := f.managed(t, s, manager, err); left {
			return change
		}
	}
	f.checkKubeVersion(next, true)
	if d != nil {
		if t.mayRepeat(s.Wanted) && f.cluster.repeats(ctx, t.last(), d) {
			change = s.change(Keep, "")
			f.checkImages(t, s, d)
		} else {
			f.checkDraft(ctx, t, s, d)
		}
		next.Manifest, next.Hooks = d.Manifest, d.Hooks
	}
	t.history, t.planned, t.unrendered = history{next}, true, d == nil
	return change
}

// fetch returns nil if it has noted why the chart cannot be seen.
func (f *forecast) fetch(ctx context.Context, s Step) *chart.Chart {
	if s.Mirror == nil {
		f.unseen(allCharts, errors.New("the mirror is out of reach from here"), allChecks...)
	}
	if s.Mirror == nil || f.mirrorDown {
		return nil
	}
	archive, err := s.Mirror.Chart(ctx, s.Chart)
	if err != nil && !errors.Is(err, bundle.ErrIncomplete) {
		f.mirrorDown = true
		f.unseen(allCharts, unreadError{err}, allChecks...)
		return nil
	}
	var unpacked *chart.Chart
	if err == nil {
		unpacked, err = helmchart.Unpack(archive)
	}
	if err != nil {
		f.unseen("Chart "+s.Chart.Name+" "+s.Chart.Version, err, allChecks...)
		return nil
	}
	return unpacked
}
