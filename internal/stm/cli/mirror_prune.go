package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

type pruneFlags struct {
	mirrorFlags
	yes, dryRun bool
}

func newMirrorPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune REGISTRY/PREFIX --below VERSION --key PUBLIC_KEY",
		Short: "Remove old releases from a mirror",
		Long: "Remove the releases below a version, and the content that only they need. It shows its plan first.\n" +
			"Running it again finishes a prune that was interrupted. Load nothing into the mirror meanwhile.",
		Example: "  stm mirror prune registry.example.com/platform --below 2.15.0 --key cosign.pub --dry-run",
	}
	f := pruneFlags{mirrorFlags: addMirrorFlags(cmd)}
	below := cmd.Flags().String("below", "", "the oldest `VERSION` to keep")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan and delete nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		version, err := versionmap.ParseVersion(*below)
		switch {
		case *below == "":
			return usageErrorf("name the oldest version to keep with --below")
		case err != nil:
			return usageErrorf("--below: %w", err)
		case len(*f.keyPaths) == 0:
			return usageErrorf("give the publisher's public key with --key, as the remaining releases say what must stay")
		}
		return f.run(cmd, args[0], func(ctx context.Context, m openMirror) error { return f.prune(ctx, cmd, m, version) })
	}
	return cmd
}

type pruneResult struct {
	*mirror.PrunePlan
	Deleted bool `json:"deleted"`
}

func (f pruneFlags) prune(ctx context.Context, cmd *cobra.Command, m openMirror, below *semver.Version) error {
	plan, err := m.PlanPrune(ctx, below, m.keys)
	if err != nil {
		return err
	}
	if f.dryRun || len(plan.Manifests) == 0 {
		return f.output.print(cmd, pruneResult{PrunePlan: plan}, func(w io.Writer) {
			writePrunePlan(w, plan, below)
			fmt.Fprintln(w, "Nothing was deleted.")
		})
	}
	writePrunePlan(f.output.forPlan(cmd), plan, below)
	if !f.yes {
		if err := confirm(cmd, "Remove "+countOf(len(plan.Releases), "release")+"?", "nothing was deleted"); err != nil {
			return err
		}
	}
	if err := m.Prune(ctx, plan); err != nil {
		return err
	}
	return f.output.print(cmd, pruneResult{plan, true}, func(w io.Writer) {
		fmt.Fprintf(w, "Deleted %s and %s.\n", countOf(len(plan.Releases), "release"), countOf(len(plan.Manifests)-len(plan.Releases), "other manifest"))
		fmt.Fprintln(w, "The space is free only after the registry's garbage collection. For stm mirror serve, restart it with --collect-garbage.")
	})
}

func writePrunePlan(w io.Writer, plan *mirror.PrunePlan, below *semver.Version) {
	if len(plan.Manifests) == 0 {
		fmt.Fprintf(w, "%s has no release below %s to remove.\n", plan.Location, below)
	} else {
		writeDeletions(w, plan)
	}
	for _, note := range plan.Notes {
		fmt.Fprintf(w, "Note: %s.\n", safetext.OneLine(note))
	}
}

func writeDeletions(w io.Writer, plan *mirror.PrunePlan) {
	fmt.Fprintf(w, "Plan for %s\n  Remove  %s\n  Keep    %s\n", plan.Location, strings.Join(plan.Releases, ", "), strings.Join(plan.Remaining, ", "))
	fmt.Fprintf(w, "  Delete  %s\n", countOf(len(plan.Manifests), "manifest"))
	counts := map[string]int{}
	for _, deletion := range plan.Manifests {
		counts[deletion.Path]++
	}
	for _, path := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(w, "        %3d in %s\n", counts[path], path)
	}
	fmt.Fprintf(w, "  Free    up to %s, at the registry's next garbage collection\n", byteSize(plan.Bytes))
	fmt.Fprintln(w, "A cluster that runs a removed release, or has one on its route, loses the images that it pulls from here.")
}
