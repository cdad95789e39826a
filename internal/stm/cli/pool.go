package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func newPoolCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pool", Short: "See the node pools, and replace their nodes"}
	connected := addClusterFlags(cmd)
	cmd.AddCommand(newPoolListCommand(connected), newPoolCycleCommand(connected))
	return cmd
}

func newPoolListCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the pools, with their budgets", Example: "  stm pool list", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		var list v1.ShturvalNodePoolList
		if err := c.List(cmd.Context(), &list, client.InNamespace(v1.Namespace)); err != nil {
			return c.Explain("ShturvalNodePool", err)
		}
		pools := []v1.ShturvalNodePool{}
		for _, pool := range list.Items {
			pool.ManagedFields = nil
			pools = append(pools, pool)
		}
		return format.print(cmd, pools, func(w io.Writer) { writePools(w, pools) })
	})
	return cmd
}

func writePools(w io.Writer, pools []v1.ShturvalNodePool) {
	if len(pools) == 0 {
		fmt.Fprintln(w, "The cluster has no pool, so its nodes go one at a time.")
		return
	}
	rows := [][]string{{"NAME", "STRATEGY", "NODES", "UNAVAILABLE", "MESSAGE"}}
	for _, p := range pools {
		s := p.Status
		rows = append(rows, []string{p.Name, string(p.Spec.Strategy), fmt.Sprint(s.Nodes), fmt.Sprintf("%d of at most %d", s.Unavailable, s.MaxUnavailable), report.Of(s.Conditions).Message})
	}
	writeColumns(w, rows)
}
