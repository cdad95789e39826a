package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func newUpdateStartCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start VERSION",
		Short: "Update a cluster to a version, or a fleet in waves",
		Long: `Update the cluster to a version, through those in between. There is no way back.

It shows the plan and asks, unless given --yes. The update starts at once, whatever the windows.
A version that is not on offer is refused, and nothing changes. Nor does it if the checks block the update,
unless --when-ready leaves the request in place. With --wait, the command shows the stages until the update
ends, and exits with 1 if that is short of the version. Ctrl-C ends only the waiting.

With --contexts or --all-contexts, it goes in waves: the management cluster, a canary, then the rest. It checks every
cluster first, also with --yes, and always waits. Nothing new starts after a failure, and the same command carries on.`,
		Example: `  stm update start 2.15.0 --wait
  stm update start 2.15.0 --yes --waive Drains
  stm update start 2.15.0 --yes --when-ready
  stm update start 2.15.0 --contexts 'hub,staging,prod-*' --canary staging --concurrency 3`,
		Args: cobra.ExactArgs(1),
	}
	follow := cmd.Flags().Bool("wait", false, "show the stages until the update ends")
	f := startFlags{
		whenReady: cmd.Flags().Bool("when-ready", false, "if the update is blocked, leave it requested, so that it starts once nothing blocks it"),
		yes:       cmd.Flags().BoolP("yes", "y", false, "start without the plan and the question; the updater still runs the checks"),
		waive:     addWaiveFlag(cmd, "lift the health `CHECK` for this version; repeat for several"),
	}
	f.format, f.color, f.management = addOutputFlag(cmd), addColorFlag(cmd), addManagementFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		var u *v1.ShturvalUpdate
		err := untilAgreed(cmd, func() (err error) {
			u, err = f.start(cmd, c, args[0], *follow)
			return err
		})
		if _, blocked := errors.AsType[*admin.BlockedError](err); blocked {
			return errors.Join(f.format.print(cmd, u.Status, func(io.Writer) {}), err, errWhenReady)
		} else if err != nil {
			return err
		}
		if *follow {
			return followUpdate(cmd, c, f.format, *f.color, u, *f.whenReady)
		}
		if err := f.format.print(cmd, u.Status, func(w io.Writer) { writeStarted(w, u) }); err != nil || *f.whenReady && u.Status.Phase == v1.PhaseBlocked {
			return err
		}
		return admin.UpdateProblem(u)
	})
	addWaveFlags(cmd, waveFlags{startFlags: f})
	return cmd
}

var errWhenReady = errors.New("with --when-ready, it would stay requested, and start once nothing blocks it")

// startFlags apply to one cluster and to a fleet alike.
type startFlags struct {
	yes, whenReady *bool
	waive          *admin.Waivers
	management     *managementFlag
	format         *outputFormat
	color          *colorMode
}

func (f startFlags) start(cmd *cobra.Command, c cluster, typed string, follow bool) (*v1.ShturvalUpdate, error) {
	version, err := versionmap.ParseVersion(typed)
	if err != nil {
		return nil, usageError{err}
	}
	start := admin.Start{Version: version.String(), Waive: *f.waive, WhenReady: *f.whenReady}
	if follow {
		said := ""
		start.Progress = func(message string) {
			if message != said {
				said = message
				fmt.Fprintln(cmd.ErrOrStderr(), safetext.OneLine(message))
			}
		}
	}
	hubs, err := f.management.read(cmd)
	if err != nil {
		return nil, err
	}
	installed, err := c.Vet(cmd.Context(), start)
	if err == nil && !installed {
		warnings := hubs.passedBy(cmd.Context(), c.Cluster, start.Version)
		if *f.yes {
			warn(cmd, warnings...)
		} else {
			err = c.confirmPlan(cmd, *f.color, &start, warnings)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.Start(cmd.Context(), start)
}

// confirmPlan writes to stderr, as the plan is for whoever answers, and stdout is for the result.
func (c cluster) confirmPlan(cmd *cobra.Command, color colorMode, start *admin.Start, warnings []string) error {
	plan, err := c.Propose(cmd.Context(), start.Version, start.Waive)
	if err != nil {
		return err
	}
	if writePlan(cmd.ErrOrStderr(), color.on(cmd.ErrOrStderr()), plan.Plan); plan.Blocked && !start.WhenReady {
		return fmt.Errorf("%w, so nothing was changed", errBlocked)
	}
	if warn(cmd, warnings...); plan.Replaces != "" {
		warn(cmd, "This takes the place of the update to "+plan.Replaces)
	}
	if err := confirm(cmd, fmt.Sprintf("Update the cluster at %s to %s?", c.Address(), start.Version), "nothing was changed"); err != nil {
		return err
	}
	start.Agreed = plan.Terms.Agree()
	return c.Recheck(cmd.Context(), *start)
}

func writeStarted(w io.Writer, u *v1.ShturvalUpdate) {
	switch u.Status.Phase {
	case v1.PhaseIdle, v1.PhaseCancelled:
		fmt.Fprintf(w, "Version %s is installed.\n", u.Status.CurrentVersion)
	case v1.PhaseBlocked:
		fmt.Fprintf(w, "Version %s stays requested, and the update starts once nothing blocks it. To end that: stm update cancel\n%v\n", u.Spec.Version, admin.WhyStopped(u))
	case v1.PhasePaused:
		fmt.Fprintf(w, "Version %s is requested, but updates are paused. To go on: stm update resume\n", u.Spec.Version)
	default:
		fmt.Fprintf(w, "Updating from %s to %s. To follow it: stm update status --watch\n", u.Status.CurrentVersion, u.Spec.Version)
	}
}
