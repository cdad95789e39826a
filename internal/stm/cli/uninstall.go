package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/platform/uninstall"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the updater, and undo what it is in the middle of",
		Long: `Remove the updater, and undo what it is in the middle of: cordons, taints, isolated pods, hooks and finalizers.

It shows what it will do and asks, unless given --yes. A host that is being changed finishes first.
The services and the nodes' mirror settings stay. Running it again carries on.`,
		Example: "  stm uninstall\n  stm uninstall --purge --yes",
		Args:    cobra.NoArgs,
	}
	var o uninstall.Options
	cmd.Flags().BoolVar(&o.Purge, "purge", false, "also delete the CRDs and the namespace, with the version record")
	cmd.Flags().BoolVar(&o.Force, "force", false, "go past a host that is being changed, and a management cluster that cannot be reached")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 5*time.Minute, "how long to wait for each step")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	format := addOutputFlag(cmd)
	cmd.RunE = addClusterFlags(cmd)(func(cmd *cobra.Command, _ []string, c cluster) error {
		if o.Timeout <= 0 {
			return usageErrorf("--timeout must be above zero, such as 10m")
		}
		o.OnProgress = func(line string) { cmd.PrintErrln(safetext.Printable(line)) }
		found, err := c.uninstall(cmd, o, *yes)
		if err != nil {
			return err
		}
		return format.print(cmd, found, func(w io.Writer) {
			fmt.Fprintln(w, "The updater is uninstalled.")
			found.WriteWarnings(w)
		})
	})
	return cmd
}

func (c cluster) uninstall(cmd *cobra.Command, o uninstall.Options, yes bool) (*uninstall.Plan, error) {
	u, err := uninstall.New(c.Config, o)
	if err != nil {
		return nil, err
	}
	if err := untilAgreed(cmd, func() error { return c.confirmUninstall(cmd, u, yes) }); err != nil {
		return nil, err
	}
	found, err := u.Sweep(cmd.Context())
	if err != nil {
		return nil, err
	}
	return found, u.Remove(cmd.Context())
}

// confirmUninstall goes by the warnings. The rest of a plan is undone without loss, and changes with each node of an update.
func (c cluster) confirmUninstall(cmd *cobra.Command, u *uninstall.Uninstaller, yes bool) error {
	shown, err := u.Plan(cmd.Context())
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if shown.Write(cmd.ErrOrStderr()); yes {
		return nil
	}
	if err := confirm(cmd, fmt.Sprintf("Uninstall the updater from the cluster at %s?", c.Address()), "nothing was changed"); err != nil {
		return err
	}
	present, err := u.Plan(cmd.Context())
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	return admin.Terms(shown.Warnings).Agree().Covers(present.Warnings)
}
