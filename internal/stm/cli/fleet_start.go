package cli

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// waveFlags are those of "stm update start" for a fleet.
type waveFlags struct {
	startFlags

	canaries    []string
	concurrency int
	timeout     time.Duration
}

func addWaveFlags(cmd *cobra.Command, f waveFlags) {
	cmd.Flags().StringSliceVar(&f.canaries, "canary", nil, "the `CONTEXTS` that go before the rest, one at a time (default: the first that is not a management cluster)")
	cmd.Flags().IntVar(&f.concurrency, "concurrency", 1, "how many of the rest are updated at a time")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long to wait for each of several clusters, such as 3h; its update goes on (default: no limit)")
	addFleetFlags(cmd, f.run, "canary", "concurrency", "timeout")
}

func (f *waveFlags) run(cmd *cobra.Command, args []string, members []fleet.Member) error {
	var r *fleet.Rollout
	if err := untilAgreed(cmd, func() (err error) {
		if r != nil {
			members = fleet.Gather(cmd.Context(), members)
		}
		if r, err = f.arrange(cmd, args[0], members); err != nil {
			return err
		}
		return f.confirmWaves(cmd, r)
	}); err != nil {
		return err
	}
	r.Run(cmd.Context())
	cmd.PrintErrln()
	if err := f.format.print(cmd, r.Clusters, func(w io.Writer) { writeSummary(w, r) }); err != nil {
		return err
	}
	if left := r.In(unfinished); len(left) > 0 {
		return fmt.Errorf("%d of %d clusters are not on %s: %s", len(left), len(members), r.Version, safetext.OneLine(report.Names(left)))
	}
	return nil
}

func (f *waveFlags) confirmWaves(cmd *cobra.Command, r *fleet.Rollout) error {
	stderr, plans := cmd.ErrOrStderr(), r.Check(cmd.Context())
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	for i, plan := range plans {
		if plan != nil {
			writeSection(stderr, f.color.on(stderr), r.Clusters[i].Member, plan)
		}
	}
	if writeWaves(stderr, r, plans); !r.Changes() || *f.yes {
		return nil
	}
	question := fmt.Sprintf("Update %d of %d clusters to %s?", len(r.In(unfinished)), len(r.Clusters), r.Version)
	if err := confirm(cmd, question, "nothing was changed"); err != nil {
		return err
	}
	return r.Recheck(cmd.Context())
}

func unfinished(s fleet.State) bool { return s != fleet.Done }

func (f *waveFlags) arrange(cmd *cobra.Command, typed string, members []fleet.Member) (*fleet.Rollout, error) {
	version, err := versionmap.ParseVersion(typed)
	if err != nil {
		return nil, usageError{err}
	} else if f.concurrency < 1 || f.timeout < 0 {
		return nil, usageErrorf("--concurrency is 1 or more, and --timeout is not negative")
	}
	r := &fleet.Rollout{Start: admin.Start{Version: version.String(), Waive: *f.waive, WhenReady: *f.whenReady}, Concurrency: f.concurrency, Timeout: f.timeout, Say: fleetProgress(cmd, members)}
	var contexts []string
	for _, m := range members {
		contexts = append(contexts, m.Names()...)
	}
	canaries, err := fleet.Select(contexts, f.canaries)
	if err != nil {
		return nil, usageErrorf("--canary: %w among those to update", err)
	}
	management, err := f.firstWave(cmd, members, r.Version)
	if err != nil {
		return nil, err
	}
	if r.Clusters, err = fleet.Arrange(members, r.Version, management, canaries); err != nil {
		return nil, usageError{err}
	}
	return r, nil
}

// firstWave names the management clusters among the members. One that is not among them is never changed, and so must be on the version.
func (f *waveFlags) firstWave(cmd *cobra.Command, members []fleet.Member, version string) (names []string, err error) {
	hubs, err := f.management.find(cmd, members)
	for _, hub := range hubs {
		if i := slices.IndexFunc(members, hub.Is); i >= 0 {
			names = append(names, members[i].Context)
		} else if warning := behind(hub, version); warning != "" {
			return nil, fmt.Errorf("nothing was changed, as %s is not among the contexts to update. %s", safetext.OneLine(hub.Context), safetext.OneLine(warning))
		}
	}
	return names, err
}
