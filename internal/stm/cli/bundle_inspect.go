package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func newBundleInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect FILE...",
		Short:   "Show what a bundle holds, without verifying it",
		Example: "  stm bundle inspect 2.15.0.tar -o json",
		Args:    oneBundle,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b, err := bundle.Open(cmd.Context(), args...)
		if err != nil {
			return err
		}
		defer func() { _ = b.Close() }()
		warnPassedOver(cmd, b)
		contents := b.Contents()
		return output.print(cmd, contents, func(w io.Writer) { printContents(w, contents) })
	}
	return cmd
}

func printContents(out io.Writer, contents bundle.Contents) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, release := range contents.Releases {
		fmt.Fprintf(w, "Release %s (%s)\n", release.Version, release.Digest)
		printReleaseParts(w, release.Release)
		fmt.Fprintln(w)
	}
	for _, m := range contents.Maps {
		fmt.Fprintf(w, "Version map of channel %s, revision %d (%s)\n", m.Channel, m.Revision, m.Digest)
		for _, r := range m.Releases {
			fmt.Fprintf(w, "  %s\t%s\n", r.Version, labelled("Kubernetes ", r.Kubernetes, "from ", r.From, "withdrawn: ", r.Withdrawn))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "%s in %d blobs. To check them and the signatures, run stm bundle verify.\n", byteSize(contents.Size), contents.Blobs)
	printRemarks(w, contents)
	_ = w.Flush() // The output is a buffer.
}

func printReleaseParts(w io.Writer, r bundle.Release) {
	if r.Updater != nil {
		fmt.Fprintf(w, "  Updater\t%s\n", labelled("chart ", chartName(r.Updater.Chart), "at least ", r.Updater.MinVersion))
	}
	for _, removal := range r.Remove {
		fmt.Fprintf(w, "  Remove\t%s\n", labelled("", removal.Namespace+"/"+removal.Name, "chart ", removal.Chart, "just before ", removal.Successor))
	}
	if r.NodeConfig != nil {
		fmt.Fprintf(w, "  Node config\t%s\n", describeBundledService(*r.NodeConfig))
	}
	images := r.Images
	if k := r.Kubernetes; k != nil {
		fmt.Fprintf(w, "  Kubernetes\t%s for %s\n", k.Version, strings.Join(slices.Sorted(maps.Keys(k.Programs)), ", "))
		if k.Host != nil {
			fmt.Fprintf(w, "  Hosts\t%s\n", k.Host)
		}
		images = slices.Concat(k.Images, images)
	}
	for _, service := range r.Services {
		fmt.Fprintf(w, "  Service\t%s\n", describeBundledService(service))
	}
	for _, image := range images {
		fmt.Fprintf(w, "  Image\t%s as %s@%.19s\n", image.Ref, image.Path, image.Digest)
	}
}

func describeBundledService(s bundle.Service) string {
	text := labelled("", s.Namespace+"/"+s.Name, "chart ", chartName(&s.Chart), "replaces ", strings.Join(s.Replaces, " or "), "after ", strings.Join(s.DependsOn, " and "))
	if s.BeforeKubernetes {
		text += ", before Kubernetes"
	}
	if s.Optional {
		text += ", optional"
	}
	return text
}

func chartName(c *bundle.Chart) string {
	if c == nil {
		return ""
	}
	return c.Name + " " + c.Version
}

// labelled joins pairs of a label and a value, and leaves out those with no value.
func labelled(pairs ...string) string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			parts = append(parts, pair[0]+pair[1])
		}
	}
	return strings.Join(parts, ", ")
}
