package helm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

const maxHistory = 10

// Wanted is a Helm release as a platform release wants it.
type Wanted struct {
	Name Name
	// Platform is the release that the chart and the images come from, and Mirror the registry that holds it.
	Platform *bundle.Release
	Mirror   *bundle.Repository
	Chart    bundle.Chart
	// Replaces names the other charts that the Helm release may be of.
	Replaces []string
	// Predecessors are removed just before it is installed. If one is there, even an optional release is installed.
	Predecessors []Step
	// Listed holds the images that the service starts and its chart does not show. Unpinned is as in bundle.Service.
	Listed   []string
	Unpinned bool
	// Values win over the administrator's.
	Values map[string]string
	// Settings are values that the administrator gives now. Unlike Values, a change in them alone makes a revision.
	Settings map[string]any
	// Optional releases are upgraded and never installed.
	Optional bool
	// Single is nil where a second copy of the chart is wanted.
	Single *Single
	// NoWait waits only for hooks. The updater's own process may not live to see its release ready.
	NoWait  bool
	Timeout time.Duration
	// LeaveDownNodes is a waiver. A node that was down before the upgrade is not waited for even without it.
	LeaveDownNodes bool
	// Soak is how long after the upgrade the cluster's other workloads must still be as they were. With none, they are not looked at.
	Soak *time.Duration
	// Beside holds the releases that are upgraded at the same time. This one does not begin while one of them has workloads down.
	Beside []Name
}

func (w Wanted) values() map[string]any {
	values := copyValues(w.Settings)
	for key, value := range w.Values {
		values[key] = value
	}
	return values
}

func (w Wanted) labels(revision int) map[string]string {
	return map[string]string{revisionLabel: strconv.Itoa(revision), contentLabel: w.content(), platformLabel: w.Platform.Version}
}

// Result says what became of a Helm release.
type Result struct {
	// Changed is true if this platform release has changed it, now or before a restart.
	Changed bool
	// Left says why it was left alone, unless there simply was nothing to do.
	Left string
	// Values are those of the revision in force, where that is the wanted one.
	Values map[string]any
	// Notes name what of it is still old, or was broken before.
	Notes []string
	// Predecessors says what has become of those that Notes do not tell of.
	Predecessors []string
}

// Ensure brings a Helm release to the wanted chart, and waits until it and its operands are ready. The administrator's
// values stay, the chart's new defaults and CRDs apply, and images are pulled from the mirror by digest.
// The caller must not run two calls for one release at a time. One that repeats the call unasked uses Try.
func (c Client) Ensure(ctx context.Context, w Wanted) (Result, error) {
	s, err := c.open(w.Name)
	if err != nil {
		return Result{}, err
	}
	return s.ensure(ctx, w)
}

func (s *session) ensure(ctx context.Context, w Wanted) (Result, error) {
	if chart := s.otherChart(w); chart != "" {
		return s.refuse(ctx, stopFor(w.otherChartProblem(chart)))
	}
	a, err := s.unfinished(ctx, w)
	if err != nil {
		return Result{}, err
	}
	if len(w.Predecessors) > 0 || a != nil && a.Succession {
		return s.succeed(ctx, a, w)
	}
	return s.bring(ctx, a, w)
}

// bring goes on with an attempt, if there is one.
func (s *session) bring(ctx context.Context, a *attempt, w Wanted) (_ Result, err error) {
	result, settled := s.settled(w)
	switch {
	case !settled:
		return s.change(ctx, a, w)
	case result.Left != "":
	case a != nil:
		result.Changed = true
		result.Notes, err = s.finish(ctx, a, w)
	case result.Changed:
		result.Notes = notesOf(s.last())
	}
	return result, err
}

// change makes a revision, in an attempt that is under way or in a new one.
func (s *session) change(ctx context.Context, a *attempt, w Wanted) (Result, error) {
	if left, err := s.elsewhere(ctx, w); err != nil || left != "" {
		return Result{Left: left}, err
	}
	unpacked, err := s.fetch(ctx, w)
	if err != nil {
		return Result{}, err
	}
	cluster, err := discover(ctx, s.Config)
	if err != nil {
		return Result{}, err
	}
	if manager, err := s.foreignManager(ctx, cluster, unpacked, w); err != nil || manager != "" {
		return Result{Left: managedBy(manager)}, err
	}
	if a == nil && s.unchanged(ctx, cluster, unpacked, w) {
		return Result{Values: s.last().Config}, nil
	}
	if err := s.releaseLock(); err != nil {
		return Result{}, err
	}
	if a == nil && !w.NoWait {
		if a, err = s.begin(ctx, unpacked, w); err != nil {
			return Result{}, err
		}
	}
	if err := s.unmoved(); err != nil {
		return Result{}, err
	}
	left, err := s.applyCRDs(ctx, unpacked, w)
	if err != nil {
		return Result{}, err
	}
	s.attempt = a
	s.useOurWait(ctx, a, w)
	result := Result{Changed: true, Notes: left}
	if result.Values, err = s.deploy(ctx, unpacked, w); err != nil {
		return result, s.explainFailure(ctx, a, w, err)
	}
	result.Notes = append(result.Notes, s.keeper.notes...)
	if a == nil {
		return result, nil
	}
	if s, err = s.open(s.name); err == nil && s.deployedByUs() {
		a.Notes = slices.Concat(result.Notes, a.Notes)
		result.Notes, err = s.finish(ctx, a, w)
	}
	return result, err
}

// fetch asks the mirror once, as the way there may go with a predecessor.
func (s *session) fetch(ctx context.Context, w Wanted) (_ *chart.Chart, err error) {
	if s.archive == nil {
		if s.archive, err = w.Mirror.Chart(ctx, w.Chart); err != nil {
			return nil, err
		}
	}
	return helmchart.Unpack(s.archive)
}

// unmoved makes sure that nobody has made a revision since the history was read, which may be minutes ago.
func (s *session) unmoved() error {
	now, err := s.open(s.name)
	if err == nil && now.nextRevision() != s.nextRevision() {
		return fmt.Errorf("%w: somebody has just changed it", ErrNotYet)
	}
	return err
}

// releaseLock fails a revision that an earlier process of ours left pending, as Helm never lets one expire.
func (s *session) releaseLock() error {
	if cause, remedy := s.locked(); cause != "" {
		return fmt.Errorf("%s; %s", cause, remedy)
	}
	last := s.last()
	if last == nil || !last.Info.Status.IsPending() {
		return nil
	}
	last.SetStatus(common.StatusFailed, "Interrupted by a restart of the updater")
	return s.config.Releases.Update(last)
}

// deploy returns the values of the new revision.
func (s *session) deploy(ctx context.Context, c *chart.Chart, w Wanted) (map[string]any, error) {
	s.keeper = &keeper{ctx: ctx, session: s, wanted: w}
	values, labels := w.values(), w.labels(s.nextRevision())
	wait := kube.StatusWatcherStrategy
	if w.NoWait {
		wait = kube.HookOnlyStrategy
	}
	if s.last() == nil {
		return values, s.install(ctx, c, values, labels, wait, w)
	}
	upgrade := action.NewUpgrade(s.config)
	upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = s.name.Namespace, labels, maxHistory
	upgrade.WaitStrategy, upgrade.Timeout, upgrade.PostRenderer = wait, w.Timeout, s.keeper
	// ReuseValues would keep the old chart's defaults too.
	upgrade.ResetThenReuseValues = true
	// One "kubectl edit" would fail every later upgrade. Helm refuses the flag for a client-side release.
	upgrade.ForceConflicts = s.serverSide()
	_, err := upgrade.RunWithContext(ctx, s.name.Name, c, values)
	return values, err
}

func (s *session) install(ctx context.Context, c *chart.Chart, values map[string]any, labels map[string]string, wait kube.WaitStrategy, w Wanted) error {
	install := action.NewInstall(s.config)
	install.ReleaseName, install.Namespace, install.Labels = s.name.Name, s.name.Namespace, labels
	install.WaitStrategy, install.Timeout, install.PostRenderer = wait, w.Timeout, s.keeper
	install.CreateNamespace, install.SkipCRDs, install.Replace = true, true, true
	// What an earlier release has left may have been edited.
	install.ForceConflicts = true
	_, err := install.RunWithContext(ctx, c, values)
	return err
}

// Settled reports whether Ensure would leave a release as it is, and why if it is not the wanted one.
func (c Client) Settled(w Wanted) (settled bool, left string, err error) {
	s, err := c.open(w.Name)
	if err != nil {
		return false, "", err
	}
	result, settled := s.settled(w)
	return settled, result.Left, nil
}
