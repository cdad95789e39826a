package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/stm/support"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

func newDiagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose",
		Short: "Check the health of a cluster",
		Long: `Check the nodes, the control plane, the system pods, the machines, the platform's services and
versions, the channel and the certificates. Nothing is changed.

The checks are those that the updater runs every 15 minutes, run with your permissions. One that cannot
run from here is Unknown. Exits with 1 if a check has failed.

With --file it also writes a support archive: the diagnosis, the updater's objects, events and logs, the
nodes, the control plane and the list of Helm releases, without secrets. It does so even if a check fails.`,
		Example: "  stm diagnose\n  stm diagnose --context production -o json\n  stm diagnose --file support.tar.gz",
		Args:    cobra.NoArgs,
	}
	connected, format, color := addClusterFlags(cmd), addOutputFlag(cmd), addColorFlag(cmd)
	file := cmd.Flags().String("file", "", "also write a support archive to this `FILE`, as a tar.gz")
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		if err := support.CheckPath(*file); err != nil {
			return err
		}
		result := c.Diagnose(cmd.Context())
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		view := termview.View{Color: color.on(cmd.OutOrStdout())}
		if err := format.print(cmd, result, func(w io.Writer) { writeDiagnosis(w, view, result) }); err != nil {
			return err
		}
		if err := writeSupportArchive(cmd, c, result, *file); err != nil || result.Healthy {
			return err
		}
		return errors.New("these checks have failed: " + strings.Join(result.Names(v1.CheckFailed), ", "))
	})
	return cmd
}

func writeSupportArchive(cmd *cobra.Command, c cluster, result health.Report, file string) error {
	if file == "" {
		return nil
	}
	var text strings.Builder
	writeDiagnosis(&text, termview.View{}, result)
	archive, err := support.Collect(cmd.Context(), c.Cluster, result, text.String())
	if err == nil {
		err = archive.WriteFile(file)
	}
	if err != nil {
		return err
	}
	cmd.PrintErrf("Wrote %s. It names your nodes and their addresses, so look through it before you send it.\n", file)
	if gaps := archive.Gaps(); gaps > 0 {
		cmd.PrintErrf("Parts that are missing or cut short: %d. Its %s says why.\n", gaps, support.GapsFile)
	}
	return nil
}

// writeDiagnosis leaves the verdict on a failure to the command's error.
func writeDiagnosis(w io.Writer, view termview.View, r health.Report) {
	fmt.Fprintln(w, view.AllChecks(r.Checks))
	if unknown := r.Names(v1.CheckUnknown); r.Healthy && len(unknown) > 0 {
		fmt.Fprintf(w, "No problem was found, but these checks could not run in full from here: %s.\n", strings.Join(unknown, ", "))
	} else if r.Healthy {
		fmt.Fprintln(w, "The cluster is healthy.")
	}
}
