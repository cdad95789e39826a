package helm

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
)

const maxHistory = 10

// Wanted is a Helm release as a platform release wants it.
type Wanted struct {
	Name Name
	// Platform is the release that the chart and the images come from, and Mirror the registry that holds it.
	Platform *bundle.Release
	Mirror   *bundle.Repository
	Chart    bundle.Chart
	// Values win over the administrator's.
	Values map[string]string
	// Optional releases are upgraded and never installed.
	Optional bool
	// NoWait waits only for hooks. The updater's own process may not live to see its release ready.
	NoWait  bool
	Timeout time.Duration
}

// Result says what became of a Helm release.
type Result struct {
	// Changed is true if this platform release has changed it, now or before a restart.
	Changed bool
	// Left says why it was left alone, unless there simply was nothing to do.
	Left string
	// Values are those of the revision in force, where that is the wanted one.
	Values map[string]any
}

// Ensure brings a Helm release to the wanted chart, and waits until it is ready. The administrator's
// values stay, the chart's new defaults and CRDs apply, and images are pulled from the mirror by digest.
// The caller must not run two calls for one release at a time.
func (c Client) Ensure(ctx context.Context, w Wanted) (Result, error) {
	s, err := c.open(w.Name)
	if err != nil {
		return Result{}, err
	}
	if result, settled := s.settled(w); settled {
		return result, nil
	}
	archive, err := w.Mirror.Chart(ctx, w.Chart)
	if err != nil {
		return Result{}, err
	}
	if manager, err := s.foreignManager(ctx, archive); err != nil || manager != "" {
		return Result{Left: "is managed by " + manager}, err
	}
	if err := s.releaseLock(); err != nil {
		return Result{}, err
	}
	if err := s.applyCRDs(ctx, archive, w.Timeout); err != nil {
		return Result{}, err
	}
	values, err := s.deploy(ctx, archive, w)
	return Result{Changed: true, Values: values}, err
}

// settled decides, from the history alone, that a release needs no change.
func (s *session) settled(w Wanted) (Result, bool) {
	last := s.last()
	switch {
	case last == nil && w.Optional:
		return Result{Left: "is not installed"}, true
	case last == nil:
		return Result{}, false
	case ours(last) && last.Info.Status == common.StatusDeployed && last.Labels[contentLabel] == w.content():
		return Result{Changed: last.Labels[platformLabel] == w.Platform.Version, Values: last.Config}, true
	}
	for _, r := range []*release.Release{s.live(), last} {
		// An upgrade that failed may have changed objects and data all the same. Our own is what a later release mends.
		if ahead(r, w.Chart) && (r.Info.Status == common.StatusDeployed || !ours(r)) {
			return Result{Left: fmt.Sprintf("is on chart %s, ahead of %s", r.Chart.Metadata.Version, w.Chart.Version)}, true
		}
	}
	return Result{}, false
}

func ahead(r *release.Release, wanted bundle.Chart) bool {
	have, err := semver.NewVersion(r.Chart.Metadata.Version)
	want, wantErr := semver.NewVersion(wanted.Version)
	return err == nil && wantErr == nil && r.Chart.Name() == wanted.Name && have.GreaterThan(want)
}

// releaseLock fails a revision that an earlier process of ours left pending, as Helm never lets one expire.
func (s *session) releaseLock() error {
	last := s.last()
	if last == nil || !last.Info.Status.IsPending() {
		return nil
	}
	if !ours(last) {
		return fmt.Errorf("revision %d is %s, and somebody else started it; let that finish or, if it is stuck, run: helm -n %s rollback %s",
			last.Version, last.Info.Status, s.name.Namespace, s.name.Name)
	}
	last.SetStatus(common.StatusFailed, "Interrupted by a restart of the updater")
	return s.config.Releases.Update(last)
}

// deploy returns the values of the new revision.
func (s *session) deploy(ctx context.Context, archive []byte, w Wanted) (map[string]any, error) {
	c, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for key, value := range w.Values {
		values[key] = value
	}
	labels := map[string]string{revisionLabel: strconv.Itoa(s.nextRevision()), contentLabel: w.content(), platformLabel: w.Platform.Version}
	wait := kube.StatusWatcherStrategy
	if w.NoWait {
		wait = kube.HookOnlyStrategy
	}
	if s.last() == nil {
		return values, s.install(ctx, c, values, labels, wait, w)
	}
	upgrade := action.NewUpgrade(s.config)
	upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = s.name.Namespace, labels, maxHistory
	upgrade.WaitStrategy, upgrade.Timeout, upgrade.PostRenderer = wait, w.Timeout, w.pinImages()
	// ReuseValues would keep the old chart's defaults too.
	upgrade.ResetThenReuseValues = true
	// One "kubectl scale" would fail every later upgrade. Helm refuses the flag for a client-side release.
	upgrade.ForceConflicts = s.last().ApplyMethod == string(release.ApplyMethodServerSideApply)
	_, err = upgrade.RunWithContext(ctx, s.name.Name, c, values)
	return values, err
}

func (s *session) install(ctx context.Context, c *chart.Chart, values map[string]any, labels map[string]string, wait kube.WaitStrategy, w Wanted) error {
	install := action.NewInstall(s.config)
	install.ReleaseName, install.Namespace, install.Labels = s.name.Name, s.name.Namespace, labels
	install.WaitStrategy, install.Timeout, install.PostRenderer = wait, w.Timeout, w.pinImages()
	install.CreateNamespace, install.SkipCRDs, install.Replace = true, true, true
	_, err := install.RunWithContext(ctx, c, values)
	return err
}
