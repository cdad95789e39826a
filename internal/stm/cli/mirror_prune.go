package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

type pruneFlags struct {
	mirrorFlags
	mirror.PruneOptions
	below       string
	contexts    []string
	allContexts bool
	yes, dryRun bool
}

func newMirrorPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune REGISTRY/PREFIX --below VERSION --key PUBLIC_KEY",
		Short: "Remove old releases from a mirror",
		Long: "Remove the releases below a version, and the content that only they need. It shows its plan first, with what stays and why.\n" +
			"Running it again finishes a prune that was interrupted.",
		Example: "  stm mirror prune registry.example.com/platform --below 2.15.0 --key cosign.pub --contexts 'prod-*' --dry-run",
	}
	f, flags := &pruneFlags{mirrorFlags: addMirrorFlags(cmd)}, cmd.Flags()
	flags.StringVar(&f.below, "below", "", "the oldest `VERSION` to keep")
	flags.StringSliceVar(&f.Releases, "release", nil, "remove the release of this `VERSION`, whoever has signed it; repeat for several")
	flags.StringSliceVar(&f.Maps, "map", nil, "remove the version map with this `TAG`, such as stable-99; repeat for several")
	flags.StringSliceVar(&f.contexts, "contexts", nil, "keep what the clusters of these `CONTEXTS` run or must pass through: names or patterns such as 'prod-*', separated by commas")
	flags.BoolVar(&f.allContexts, "all-contexts", false, "the same for every context in the kubeconfig")
	flags.String("kubeconfig", "", "`FILE` with the contexts")
	flags.BoolVarP(&f.yes, "yes", "y", false, "delete without asking")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the plan and delete nothing")
	cmd.MarkFlagsMutuallyExclusive("contexts", "all-contexts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(); err != nil {
			return err
		}
		if err := f.readClusters(cmd); err != nil {
			return err
		}
		return f.run(cmd, args[0], func(ctx context.Context, m openMirror) error { return f.prune(ctx, cmd, m) })
	}
	return cmd
}

func (f *pruneFlags) check() (err error) {
	if f.below == "" && len(f.Releases)+len(f.Maps) == 0 {
		return usageErrorf("name the oldest version to keep with --below")
	} else if f.below != "" {
		if f.Below, err = versionmap.ParseVersion(f.below); err != nil {
			return usageErrorf("--below: %w", err)
		}
	}
	for i, version := range f.Releases {
		f.Releases[i] = strings.TrimPrefix(version, "v")
	}
	if len(*f.keyPaths) == 0 {
		return usageErrorf("give the publisher's public key with --key, as the remaining releases say what must stay")
	}
	return nil
}

// readClusters fails if one cannot be read, as it may need anything.
func (f *pruneFlags) readClusters(cmd *cobra.Command) error {
	if f.allContexts {
		f.contexts = []string{"*"}
	} else if !cmd.Flags().Changed("contexts") {
		return nil
	}
	members, err := gatherFleet(cmd, f.contexts, nil)
	if err != nil {
		return err
	}
	f.Clusters, err = parallel.Gather(cmd.Context(), clustersAtOnce, members, func(ctx context.Context, m fleet.Member) (c mirror.Cluster, err error) {
		if err = m.Err; err == nil {
			c, err = mirror.ReadCluster(ctx, m.Cluster.Client, m.Context, m.Update.Spec.Version)
		}
		if err != nil {
			return c, fmt.Errorf("nothing was deleted, as what cluster %s needs is not known: %w", m.Context, err)
		}
		return c, nil
	})
	return err
}

const clustersAtOnce = 8

type pruneResult struct {
	*mirror.PrunePlan
	Deleted bool `json:"deleted"`
}

func (f *pruneFlags) prune(ctx context.Context, cmd *cobra.Command, m openMirror) error {
	f.Keys = m.keys
	plan, err := m.PlanPrune(ctx, f.PruneOptions)
	if err != nil {
		return err
	}
	if f.dryRun || len(plan.Manifests) == 0 {
		return f.output.print(cmd, pruneResult{PrunePlan: plan}, func(w io.Writer) {
			f.writePlan(w, plan)
			fmt.Fprintln(w, "Nothing was deleted.")
		})
	}
	f.writePlan(f.output.forPlan(cmd), plan)
	what := countOf(len(plan.Releases), "release")
	if len(plan.Maps) > 0 {
		what += ", " + countOf(len(plan.Maps), "version map")
	}
	if !f.yes {
		if err := confirm(cmd, "Remove "+what+"?", "nothing was deleted"); err != nil {
			return err
		}
	}
	if err := m.Prune(ctx, plan); err != nil {
		return err
	}
	return f.output.print(cmd, pruneResult{plan, true}, func(w io.Writer) {
		fmt.Fprintf(w, "Deleted %s and %s.\n", what, countOf(len(plan.Manifests)-len(plan.Releases)-len(plan.Maps), "other manifest"))
		fmt.Fprintln(w, "The space is free only after the registry's garbage collection. For stm mirror serve, restart it with --collect-garbage.")
	})
}

func (f *pruneFlags) writePlan(w io.Writer, plan *mirror.PrunePlan) {
	switch {
	case len(plan.Manifests) > 0:
		writeDeletions(w, plan)
	case f.Below != nil:
		fmt.Fprintf(w, "%s has no release below %s to remove.\n", plan.Location, f.Below)
	default:
		fmt.Fprintf(w, "%s has nothing that can be removed.\n", plan.Location)
	}
	if len(plan.Releases) > 0 && len(f.Clusters) == 0 {
		fmt.Fprintln(w, "A cluster that runs a removed release, or has one on its route, loses the images that it pulls from here. --contexts keeps what clusters need.")
	}
	for _, note := range plan.Notes {
		fmt.Fprintf(w, "Note: %s.\n", safetext.OneLine(note))
	}
}

func writeDeletions(w io.Writer, plan *mirror.PrunePlan) {
	fmt.Fprintf(w, "Plan for %s\n  Remove  %s\n  Keep    %s\n", plan.Location, strings.Join(slices.Concat(plan.Releases, plan.Maps), ", "), strings.Join(plan.Remaining, ", "))
	fmt.Fprintf(w, "  Delete  %s\n", countOf(len(plan.Manifests), "manifest"))
	counts := map[string]int{}
	for _, deletion := range plan.Manifests {
		counts[deletion.Path]++
	}
	for _, path := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(w, "        %3d in %s\n", counts[path], path)
	}
	fmt.Fprintf(w, "  Free    up to %s, at the registry's next garbage collection\n", byteSize(plan.Bytes))
}
