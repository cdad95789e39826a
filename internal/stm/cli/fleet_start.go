package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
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

// writeWaves shows what a rollout is about to do.
func writeWaves(w io.Writer, r *fleet.Rollout, plans []*preflight.Plan) {
	rows := [][]string{{"WAVE", "CLUSTER", "VERSION", "PLAN"}}
	for i, s := range r.Clusters {
		action := fmt.Sprintf("%s: %s", s.State, firstLine(s.Message))
		switch s.State {
		case fleet.NotStarted:
			action = "Update: " + termview.Route(plans[i])
		case fleet.Done:
			action = "Skip"
		case fleet.Updating:
			action = "Follow its running update, and see it to " + r.Version
		case fleet.FailedBefore:
			action = "Try again, before any other starts: " + firstLine(s.Message)
		}
		rows = append(rows, []string{string(s.Wave), label(s.Member), cmp.Or(s.Version, "-"), action})
	}
	writeColumns(w, rows)
	if held := r.In(fleet.State.Stops); len(held) > 0 {
		fmt.Fprintf(w, "\nNo cluster starts, because of %s.\n", safetext.OneLine(report.Names(held)))
	} else if len(r.In(unfinished)) > 0 {
		fmt.Fprintf(w, "\nA wave starts when those before it are done. The rest go %d at a time. Ctrl-C starts no more, and stops none.\n", r.Concurrency)
	}
}

// writeSummary says what has become of every cluster, and what is left to do.
func writeSummary(w io.Writer, r *fleet.Rollout) {
	rows := [][]string{{"WAVE", "CLUSTER", "VERSION", "STATE", "MESSAGE"}}
	for _, s := range r.Clusters {
		rows = append(rows, []string{string(s.Wave), label(s.Member), cmp.Or(s.Version, "-"), string(s.State), cmp.Or(firstLine(s.Message), "-")})
	}
	writeColumns(w, rows)
	for _, s := range r.Clusters {
		if s.Remedy != "" {
			writeNote(w, s.Context, strings.TrimSpace(s.Message)+"\n"+s.Remedy)
		}
	}
	if len(r.In(unfinished)) > 0 {
		fmt.Fprintln(w, "\nTo carry on, run the same command again. It skips the clusters that are done.")
	} else {
		fmt.Fprintf(w, "\nEvery cluster is on %s or later.\n", r.Version)
	}
}
