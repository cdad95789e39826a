package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/health"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
)

func newDiagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose",
		Short: "Check the health of a cluster",
		Long: `Check the nodes, the control plane, the system pods, the machines, the platform's services and
versions, the channel and the certificates. Nothing is changed.

The checks are those that the updater runs every 15 minutes, run with your rights. One that cannot
run from here is Unknown. Exits with 1 if a check has failed.`,
		Example: "  stm diagnose\n  stm diagnose --context production -o json",
		Args:    cobra.NoArgs,
	}
	connected, format, color := addClusterFlags(cmd), addOutputFlag(cmd), addColorFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		result := c.Diagnose(cmd.Context())
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		view := statusview.View{Color: color.on(cmd.OutOrStdout())}
		if err := format.print(cmd, result, func(w io.Writer) { writeDiagnosis(w, view, result) }); err != nil || result.Healthy {
			return err
		}
		return errors.New("these checks have failed: " + strings.Join(result.Names(v1.CheckFailed), ", "))
	})
	return cmd
}

// writeDiagnosis leaves the verdict on a failure to the command's error.
func writeDiagnosis(w io.Writer, view statusview.View, r health.Report) {
	fmt.Fprintf(w, "Checks\n%s%s%s\n", view.Checks(r.Checks), view.Passed(r.Checks), statusview.Notes(r.Checks))
	if unknown := r.Names(v1.CheckUnknown); r.Healthy && len(unknown) > 0 {
		fmt.Fprintf(w, "No problem was found, but these checks could not run in full from here: %s.\n", strings.Join(unknown, ", "))
	} else if r.Healthy {
		fmt.Fprintln(w, "The cluster is healthy.")
	}
}
