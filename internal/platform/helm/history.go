package helm

import (
	"fmt"
	"strconv"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
)

const notInstalled = "is not installed"

// history holds revisions of one Helm release, oldest first. Only the latest and the deployed one decide anything.
type history []*release.Release

// last returns the latest revision, or nil if the release is not installed.
func (h history) last() *release.Release {
	if len(h) == 0 || h[len(h)-1].Info.Status == common.StatusUninstalled {
		return nil
	}
	return h[len(h)-1]
}

// live returns the revision whose values and objects count: the deployed one or, failing that, the latest.
func (h history) live() *release.Release {
	live := h.last()
	for _, r := range h {
		if live != nil && r.Info.Status == common.StatusDeployed {
			live = r
		}
	}
	return live
}

func (h history) nextRevision() int {
	if len(h) == 0 {
		return 1
	}
	return h[len(h)-1].Version + 1
}

func ours(r *release.Release) bool { return r.Labels[revisionLabel] == strconv.Itoa(r.Version) }

// deployedByUs reports whether the latest revision is a good one of ours.
func (h history) deployedByUs() bool {
	last := h.last()
	return last != nil && ours(last) && last.Info.Status == common.StatusDeployed
}

// settled decides, from the history alone, that a release needs no change.
func (h history) settled(w Wanted) (Result, bool) {
	last := h.last()
	switch {
	case last == nil && w.Optional:
		return Result{Left: notInstalled}, true
	case last == nil:
		return Result{}, false
	case h.deployedByUs() && holds(last.Config, w.Settings) && w.madeBy(last):
		return Result{Changed: last.Labels[platformLabel] == w.Platform.Version, Values: last.Config}, true
	}
	if undone := h.undone(w); undone != nil {
		return Result{Left: fmt.Sprintf("was rolled back from this very chart; to have it again: helm -n %s rollback %s %d", undone.Namespace, undone.Name, undone.Version)}, true
	}
	for _, r := range []*release.Release{h.live(), last} {
		// An upgrade that failed may have changed objects and data all the same. Our own is what a later release fixes.
		if ahead(r, w.Chart) && (r.Info.Status == common.StatusDeployed || !ours(r)) {
			return Result{Left: fmt.Sprintf("is on chart %s, ahead of %s", r.Chart.Metadata.Version, w.Chart.Version)}, true
		}
	}
	return Result{}, false
}

func (h history) rolledBack() bool {
	last := h.last()
	return last != nil && isRollback(last) && last.Info.Status == common.StatusDeployed
}

// undone returns the revision in which an earlier platform release has deployed the wanted content, if a person has rolled that back.
func (h history) undone(w Wanted) *release.Release {
	if w.NoWait || !h.rolledBack() || h.last().Labels[contentLabel] == w.content() {
		return nil
	}
	for _, r := range h {
		if ours(r) && r.Info.Status == common.StatusSuperseded && r.Labels[contentLabel] == w.content() && r.Labels[platformLabel] != w.Platform.Version {
			return r
		}
	}
	return nil
}

func ahead(r *release.Release, wanted bundle.Chart) bool {
	have, err := semver.NewVersion(r.Chart.Metadata.Version)
	want, wantErr := semver.NewVersion(wanted.Version)
	return err == nil && wantErr == nil && r.Chart.Name() == wanted.Name && have.GreaterThan(want)
}

// locked says why somebody else's unfinished operation bars an upgrade, if one does.
func (h history) locked() (cause, remedy string) {
	last := h.last()
	if last == nil {
		return "", ""
	}
	status := last.Info.Status
	if busy := status == common.StatusUninstalling || status.IsPending() && !ours(last); !busy {
		return "", ""
	}
	command := "rollback"
	if status == common.StatusPendingInstall || status == common.StatusUninstalling {
		command = "uninstall"
	}
	return fmt.Sprintf("revision %d is %s, and somebody else started it", last.Version, status),
		fmt.Sprintf("let that finish or, if it is stuck, run: helm -n %s %s %s", last.Namespace, command, last.Name)
}

// valuesFor returns the values of the next revision, as Helm's ResetThenReuseValues makes them.
func (h history) valuesFor(w Wanted) map[string]any {
	if live := h.live(); live != nil {
		return util.CoalesceTables(w.values(), live.Config)
	}
	return w.values()
}
