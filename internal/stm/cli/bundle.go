package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

func newBundleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bundle", Short: "Build, check and load release bundles"}
	cmd.AddCommand(newBundleBuildCommand(), newBundleInspectCommand(), newBundleVerifyCommand(), newBundleLoadCommand())
	return cmd
}

// oneArg is cobra.ExactArgs(1) with a message that says what the argument is.
func oneArg(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("name one " + what)
		}
		return nil
	}
}

func oneBundle(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name one bundle: its file, its volumes or their folder")
	}
	return nil
}

func newBundleVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify FILE... --key PUBLIC_KEY",
		Short:   "Check a bundle's signatures and every byte of its content",
		Example: "  stm bundle verify 2.15.0.tar --key cosign.pub",
		Args:    oneBundle,
	}
	keyPaths := addPublicKeyFlag(cmd)
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*keyPaths) == 0 {
			return errNoPublicKey
		}
		keys, err := readPublicKeys(*keyPaths)
		if err != nil {
			return err
		}
		b, err := bundle.Open(cmd.Context(), args...)
		if err != nil {
			return err
		}
		defer func() { _ = b.Close() }()
		warnPassedOver(cmd, b)
		view := newProgressView(cmd.ErrOrStderr())
		err = b.Verify(cmd.Context(), keys, view.show)
		view.stop()
		if err != nil {
			return err
		}
		contents := b.Contents()
		return output.print(cmd, contents, func(w io.Writer) {
			fmt.Fprintf(w, "%s is intact and signed by a trusted key: %s.\n", strings.Join(args, ", "), summarize(contents))
			printRemarks(w, contents)
		})
	}
	return cmd
}

func openBundles(cmd *cobra.Command, paths []string) ([]*bundle.Bundle, error) {
	bundles, err := bundle.OpenAll(cmd.Context(), paths...)
	if err == nil {
		warnPassedOver(cmd, bundles[0])
	}
	return bundles, err
}

func warnPassedOver(cmd *cobra.Command, b *bundle.Bundle) {
	for _, path := range b.PassedOver() {
		cmd.PrintErrf("Warning: %s is no bundle as it stands, and was passed over.\n", safetext.OneLine(path))
	}
}

// summarize gives "release 2.15.0, version map stable-7".
func summarize(contents bundle.Contents) string {
	var releases, maps []string
	for _, release := range contents.Releases {
		releases = append(releases, release.Version)
	}
	for _, m := range contents.Maps {
		maps = append(maps, fmt.Sprintf("%s-%d", m.Channel, m.Revision))
	}
	return listDocuments(releases, maps)
}

func listDocuments(releases, maps []string) string {
	var names []string
	for _, tag := range releases {
		names = append(names, "release "+tag)
	}
	for _, tag := range maps {
		names = append(names, "version map "+tag)
	}
	return strings.Join(names, ", ")
}

// printServiceImages gives one place for each image. The JSON has all.
func printServiceImages(w io.Writer, services []bundle.ServiceImages) {
	for _, s := range services {
		if len(s.Images) == 0 {
			fmt.Fprintf(w, "Service %s of release %s has no images.\n", s.Service, s.Release)
			continue
		}
		fmt.Fprintf(w, "Images of service %s of release %s:\n", s.Service, s.Release)
		for _, image := range s.Images {
			where := image.Where[0]
			if more := len(image.Where) - 1; more > 0 {
				where += fmt.Sprintf(", and %d more", more)
			}
			mark := ""
			if image.LeftOut != "" {
				mark = "LEFT OUT: "
			}
			fmt.Fprintf(w, "  %s%s (%s)\n", mark, image.Ref, safetext.OneLine(where))
		}
	}
}
