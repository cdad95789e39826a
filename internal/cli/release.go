package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/authoring"
	"github.com/shturval-updater/shturval-updater/internal/buildinfo"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "release", Short: "Write the releases of your own clusters"}
	cmd.AddCommand(newReleaseInitCommand(), newReleaseNextCommand())
	return cmd
}

func newReleaseNextCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "next [--kubernetes VERSION] [--service NAME=VERSION]...",
		Short: "Turn release.yaml into the next release",
		Long: `Turn release.yaml into the next release, add that to the version map, and draft its notes.
The former file is kept as release-VERSION.yaml. No cluster and no network is needed.

The minor version rises with a minor version of Kubernetes or a major version of a chart.
Otherwise the patch version does.`,
		Example: "  stm release next --kubernetes 1.34.3 --service web=2.0.0\n  stm release next --service web=./web-2.0.1.tgz",
		Args:    cobra.NoArgs,
	}
	o := authoring.NextOptions{Services: map[string]string{}, Programs: map[string]string{}, UpdaterVersion: authoring.UpdaterVersion(buildinfo.Version)}
	flags := cmd.Flags()
	flags.StringVar(&o.Dir, "dir", ".", "the `FOLDER` that holds release.yaml")
	flags.Var((*versionFlag)(&o.Version), "version", "the new release's version, in place of the chosen one")
	flags.Var((*versionFlag)(&o.Kubernetes), "kubernetes", "the new Kubernetes version")
	flags.Var(pairsFlag(o.Services), "service", "a service's new chart, as `NAME=VERSION` or NAME=SOURCE; repeat for several")
	flags.Var(pairsFlag(o.Programs), "programs", programsUsage)
	flags.StringVar(&o.UpdaterImage, "updater-image", "", "raise the updater to this stm's version, with the image at `SOURCE`")
	flags.BoolVar(&o.AllowEmpty, "allow-empty", false, "write a release that changes nothing yet, to edit by hand")
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		draft, err := authoring.Next(cmd.Context(), o)
		if err != nil {
			return err
		}
		if err := draft.Write(); err != nil {
			return err
		}
		return printDraft(cmd, output, draft, o.Dir)
	}
	return cmd
}

const programsUsage = "your own kubeadm, kubelet and kubectl, as `PLATFORM=FOLDER` or an https:// URL; repeat for several"

func printDraft(cmd *cobra.Command, output *outputFormat, d *authoring.Draft, dir string) error {
	file, key := filepath.Join(dir, authoring.ReleaseFile), filepath.Join(dir, "cosign.key")
	err := output.print(cmd, d, func(w io.Writer) {
		fmt.Fprintf(w, "Release %s\n", d.Version)
		for _, line := range d.Summary {
			fmt.Fprintf(w, "  %s\n", line)
		}
		fmt.Fprintf(w, "Wrote\n  %s\n", strings.Join(d.Files, "\n  "))
		if len(d.Gaps) == 0 {
			fmt.Fprintf(w, "Look it over, then run:\n  stm bundle build %s --key %s --to REGISTRY/PREFIX\n", file, key)
		}
		if d.Former != "" {
			fmt.Fprintf(w, "If the registry lacks the former release, name %s there too.\n", d.Former)
		}
	})
	for _, warning := range d.Warnings {
		cmd.PrintErrln("Warning:", warning)
	}
	if len(d.Gaps) > 0 {
		cmd.PrintErrf("Fill in these gaps of %s before you build it:\n  %s\n", file, strings.Join(d.Gaps, "\n  "))
	}
	return err
}

// versionFlag is a version of three numbers, without the leading v that it may be typed with.
type versionFlag string

func (v *versionFlag) String() string { return string(*v) }

func (v *versionFlag) Type() string { return "VERSION" }

func (v *versionFlag) Set(text string) error {
	version, err := versionmap.ParseVersion(strings.TrimSpace(text))
	if err == nil {
		*v = versionFlag(version.String())
	}
	return err
}

// pairsFlag collects NAME=VALUE. pflag's own would split a path at a comma, and let a repeated name win silently.
type pairsFlag map[string]string

func (p pairsFlag) String() string { return "" }

func (p pairsFlag) Type() string { return "NAME=VALUE" }

func (p pairsFlag) Set(text string) error {
	name, value, _ := strings.Cut(text, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if name == "" || value == "" {
		return fmt.Errorf("write a name, %q and a value", "=")
	}
	if _, repeated := p[name]; repeated {
		return fmt.Errorf("%s is given twice", name)
	}
	p[name] = value
	return nil
}
