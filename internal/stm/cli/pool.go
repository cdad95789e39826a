package cli

import (
	"context"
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
	cmd.AddCommand(
		newListCommand(connected, "list", "List the pools, with their budgets", "  stm pool list", cluster.pools, writePools),
		newPoolCycleCommand(connected),
	)
	return cmd
}

func (c cluster) pools(ctx context.Context) ([]v1.ShturvalNodePool, error) {
	var list v1.ShturvalNodePoolList
	err := c.List(ctx, &list, client.InNamespace(v1.Namespace))
	for i := range list.Items {
		list.Items[i].ManagedFields = nil
	}
	return list.Items, c.Explain("ShturvalNodePool", err)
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
