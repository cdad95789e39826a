package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

func newMirrorVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify REGISTRY/PREFIX --key PUBLIC_KEY",
		Short:   "Audit a mirror against its signed releases",
		Long:    "Check the signature of every release and version map in a mirror, and hash all the content that they name.",
		Example: "  stm mirror verify registry.example.com/platform --key cosign.pub",
	}
	flags := addMirrorFlags(cmd)
	quick := cmd.Flags().Bool("quick", false, "check that each blob is there, without hashing it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*flags.keyPaths) == 0 {
			return errNoPublicKey
		}
		return flags.run(cmd, args[0], func(ctx context.Context, m openMirror) error {
			audit, err := m.Verify(ctx, m.keys, *quick)
			m.view.stop()
			if err != nil {
				return err
			}
			if err := flags.output.print(cmd, audit, func(w io.Writer) { writeAudit(w, audit) }); err != nil || len(audit.Findings) == 0 {
				return err
			}
			return fmt.Errorf("%s has %s", audit.Location, countOf(len(audit.Findings), "problem"))
		})
	}
	return cmd
}

func writeAudit(w io.Writer, a *mirror.Audit) {
	for _, f := range a.Findings {
		subject := "The mirror"
		if f.Release != "" {
			subject = "Release " + f.Release
		} else if f.Map != "" {
			subject = "Version map " + f.Map
		}
		if f.Artifact != "" {
			subject += ", " + f.Artifact
		}
		fmt.Fprintf(w, "%s\n  Remedy: %s.\n", safetext.OneLine(subject+": "+f.Problem+"."), safetext.OneLine(f.Remedy))
	}
	how := "hashed"
	if !a.Hashed {
		how = "looked for but not hashed"
	}
	fmt.Fprintf(w, "Checked %s and %s: %s, and %s (%s) %s.\n", countOf(len(a.Releases), "release"), countOf(len(a.Maps), "version map"),
		countOf(a.Manifests, "manifest"), countOf(a.Blobs, "blob"), byteSize(a.Bytes), how)
	if len(a.Findings) == 0 {
		fmt.Fprintf(w, "%s is complete and signed by a trusted key.\n", a.Location)
	}
}
