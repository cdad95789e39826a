package cli

import (
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
)

// oneClusterFlags are kubectl's flags for one cluster. In a fleet, they would send one cluster's login to all.
var oneClusterFlags = []string{
	"context", "cluster", "user", "server", "token", "as-user-extra",
	"client-certificate", "client-key", "certificate-authority", "tls-server-name", "insecure-skip-tls-verify",
}

// fleetCommand is the work of a command on several clusters.
type fleetCommand func(cmd *cobra.Command, args []string, members []fleet.Member) error

// addFleetFlags lets a command take several contexts, for which run takes the place of its RunE.
// The flags in fleetOnly are refused for one cluster.
func addFleetFlags(cmd *cobra.Command, run fleetCommand, fleetOnly ...string) {
	flags, single := cmd.Flags(), cmd.RunE
	patterns := flags.StringSlice("contexts", nil, "work on the clusters of these `CONTEXTS`: names or patterns such as 'prod-*', separated by commas")
	all := flags.Bool("all-contexts", false, "work on the cluster of every context in the kubeconfig")
	except := flags.StringSlice("except", nil, "leave out the clusters of these `CONTEXTS`")
	cmd.MarkFlagsMutuallyExclusive("contexts", "all-contexts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*all && !flags.Changed("contexts") {
			if name := firstChanged(cmd, append(fleetOnly, "except")); name != "" {
				return usageErrorf("--%s is for several clusters; name them with --contexts or --all-contexts", name)
			}
			return single(cmd, args)
		}
		if name := firstChanged(cmd, oneClusterFlags); name != "" {
			return usageErrorf("--%s is for one cluster, and does not go with --contexts or --all-contexts", name)
		} else if ns, _ := flags.GetString("namespace"); ns != "" && ns != v1.Namespace {
			return errNamespace
		} else if *all {
			*patterns = []string{"*"}
		}
		members, err := gatherFleet(cmd, *patterns, *except)
		if err != nil {
			return err
		}
		return run(cmd, args, members)
	}
}

func firstChanged(cmd *cobra.Command, flags []string) string {
	if i := slices.IndexFunc(flags, cmd.Flags().Changed); i >= 0 {
		return flags[i]
	}
	return ""
}

// gatherFleet asks the excepted contexts too, so that such a cluster does not get in under another name.
func gatherFleet(cmd *cobra.Command, patterns, except []string) ([]fleet.Member, error) {
	k, err := loadContextFile(cmd)
	if err != nil {
		return nil, err
	}
	names, err := k.match("--contexts", patterns)
	if err != nil {
		return nil, err
	}
	out, err := k.match("--except", except)
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(k.gather(cmd, append(names, out...)), func(m fleet.Member) bool {
		return slices.ContainsFunc(m.Names(), func(name string) bool { return slices.Contains(out, name) })
	})
	if len(members) == 0 {
		return nil, usageErrorf("no context is left to work on; see: kubectl config get-contexts")
	}
	return members, cmd.Context().Err()
}
