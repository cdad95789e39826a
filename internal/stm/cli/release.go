package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/shell"
	"github.com/shturval-updater/shturval-updater/internal/stm/authoring"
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
Otherwise the patch version does.

A service's own images are raised where their tag holds its chart's version or appVersion.
The command stops on the others, until --image or "next" in release.yaml settles them.`,
		Example: "  stm release next --kubernetes 1.34.3 --service web=2.0.0\n  stm release next --service web=./web-2.0.1.tgz\n" +
			"  stm release next --service cnpg=0.29.0 --image '*/postgresql:*=keep,:18.4' --image '*=keep'",
		Args: cobra.NoArgs,
	}
	o := authoring.NextOptions{Services: map[string]string{}, Programs: map[string]string{}, UpdaterVersion: authoring.UpdaterVersion(buildinfo.Version)}
	o.Images, o.ImageLists = map[string]string{}, map[string]string{}
	flags := cmd.Flags()
	flags.StringVar(&o.Dir, "dir", ".", "the `FOLDER` that holds release.yaml")
	flags.Var(versionFlag(&o.Version), "version", "the new release's version, in place of the chosen one")
	flags.Var(versionFlag(&o.Kubernetes), "kubernetes", "the new Kubernetes version")
	flags.Var(pairsFlag(o.Services), "service", "a service's new chart, as `NAME=VERSION` or NAME=SOURCE; repeat for several")
	flags.StringSliceVar(&o.Remove, "remove", nil, "have clusters uninstall the service of this `NAME`; repeat for several")
	flags.Var(pairsFlag(o.Images), "image", "settle an image, as `REF=ANSWER`: keep, drop, :TAG, a reference, or several with commas; REF may hold *; repeat for several")
	flags.Var(pairsFlag(o.ImageLists), "image-list", "settle a service's imageList, as `NAME=ANSWER`: keep, drop, a file or an https:// URL; repeat for several")
	flags.Var(pairsFlag(o.Programs), "programs", programsUsage)
	flags.StringVar(&o.UpdaterImage, "updater-image", "", "raise the updater to this stm's version, with the image at `SOURCE`")
	flags.BoolVar(&o.AllowEmpty, "allow-empty", false, "write a release that changes nothing yet, to edit by hand")
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Repositories = readRepositories(cmd)
		draft, err := authoring.Next(cmd.Context(), o)
		if unsettled, ok := errors.AsType[*authoring.UnsettledError](err); ok {
			return fmt.Errorf(settleAdvice, err, commandWith(os.Args[1:], unsettled.Flags), filepath.Join(o.Dir, authoring.ReleaseFile))
		} else if err != nil {
			return err
		}
		if err := draft.Write(); err != nil {
			return err
		}
		return printDraft(cmd, output, draft, o.Dir)
	}
	return cmd
}

const settleAdvice = `%w
This keeps them all:
  %s
In place of "keep", write "drop", the new reference or list, ":TAG", or "keep,:TAG" for both images.
Or give an image's entry in %s its answer, as in {ref: REF, next: keep}, and run the same command again`

// commandWith words a command line with more flags, as it can be pasted into a shell.
func commandWith(typed, flags []string) string {
	line := "stm"
	for _, word := range typed {
		line += " " + shell.Word(redact.Text(word))
	}
	for pair := range slices.Chunk(flags, 2) {
		line += " \\\n    " + pair[0] + " " + shell.Word(pair[1])
	}
	return line
}

func readRepositories(cmd *cobra.Command) authoring.Repositories {
	list, err := authoring.ReadRepositories(helmRepositories(), cmp.Or(os.Getenv("HELM_REPOSITORY_CACHE"), helmpath.CachePath("repository")))
	if err != nil {
		cmd.PrintErrln("Warning:", err)
	}
	return list
}

const programsUsage = "your own kubeadm, kubelet and kubectl, as `PLATFORM=FOLDER` or an https:// URL; repeat for several"

func printDraft(cmd *cobra.Command, output *outputFormat, d *authoring.Draft, dir string) error {
	file, key := filepath.Join(dir, authoring.ReleaseFile), filepath.Join(dir, "cosign.key")
	err := output.print(cmd, d, func(w io.Writer) {
		fmt.Fprintf(w, "Release %s\n", d.Version)
		for _, line := range d.Summary {
			fmt.Fprintf(w, "  %s\n", line)
		}
		if len(d.ImageChanges) > 0 {
			fmt.Fprintf(w, "Images\n  %s\n", strings.Join(d.ImageChanges, "\n  "))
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
func versionFlag(value *string) parsedFlag[string] {
	return parsedFlag[string]{value, "VERSION", func(text string) (string, error) {
		version, err := versionmap.ParseVersion(strings.TrimSpace(text))
		if err != nil {
			return "", err
		}
		return version.String(), nil
	}}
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
