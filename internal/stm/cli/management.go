package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
)

// managementFlag is the value of --management.
type managementFlag struct{ patterns []string }

func addManagementFlag(cmd *cobra.Command) *managementFlag {
	f := &managementFlag{}
	cmd.Flags().StringSliceVar(&f.patterns, "management", nil, "the `CONTEXT` of the management cluster, which goes first (default: found among several contexts by its Cluster API objects)")
	return f
}

// managementClusters go before all others.
type managementClusters []fleet.Member

// read asks the clusters that the flag names.
func (f *managementFlag) read(cmd *cobra.Command) (managementClusters, error) {
	if len(f.patterns) == 0 {
		return nil, nil
	}
	k, err := loadContextFile(cmd)
	if err != nil {
		return nil, err
	}
	names, err := k.match("--management", f.patterns)
	return k.gather(cmd, names), err
}

// find is read or, without the flag, looks among the members.
func (f *managementFlag) find(cmd *cobra.Command, members []fleet.Member) (found managementClusters, err error) {
	if len(f.patterns) > 0 {
		return f.read(cmd)
	}
	for _, a := range fleet.Ask(members, func(m fleet.Member) (*bool, error) {
		manages, err := m.Cluster.ManagesOthers(cmd.Context())
		return &manages, err
	}) {
		if a.Err == nil && a.Error != "" {
			warn(cmd, fmt.Sprintf("If %s is a management cluster, name it with --management, as that cannot be seen: %s", a.Context, a.Error))
		} else if a.Err == nil && *a.Result {
			found = append(found, a.Member)
		}
	}
	return found, nil
}

// passedBy warns if a version would take a cluster past one of them.
func (all managementClusters) passedBy(ctx context.Context, c admin.Cluster, version string) (warnings []string) {
	if len(all) == 0 || version == "" {
		return nil
	}
	own, _ := c.ReadUpdate(ctx) // An empty one is not the management cluster's.
	for _, hub := range all {
		if hub.Err == nil && hub.Update.UID == own.UID {
			return nil
		} else if warning := behind(hub, version); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// behind says why a management cluster is not ready for others to go to a version, or returns "".
func behind(hub fleet.Member, version string) string {
	if hub.Err != nil {
		return fmt.Sprintf("The management cluster %s goes first, and its version cannot be seen now: %v", hub.Context, hub.Err)
	}
	return admin.PastManagement(version, hub.Context, hub.Update.Status.CurrentVersion)
}

func warn(cmd *cobra.Command, warnings ...string) {
	for _, warning := range warnings {
		cmd.PrintErrf("Warning: %s.\n", safetext.OneLine(warning))
	}
}
