package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/stm/authoring"
)

func newReleaseInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write the first release from a live cluster",
		Long: `Write release.yaml and versions.yaml from a cluster's Kubernetes version, Helm releases and running
images. The cluster is only read, and no file is overwritten. The updater's chart is written too,
and a key pair if the folder has none. Its password comes from ` + passwordVariable + ` or a prompt.

A chart's source is looked up in your Helm repositories, or else asked for. Without a terminal,
the file gets a TODO there.`,
		Example: "  stm release init --updater-image oci:dist/image\n" +
			"  stm release init --context production --dir platform --chart web=https://charts.example.com --skip scratch",
		Args: cobra.NoArgs,
	}
	o := authoring.BaselineOptions{Version: "1.0.0", Charts: map[string]string{}, Programs: map[string]string{}, UpdaterVersion: authoring.UpdaterVersion(buildinfo.Version)}
	flags := cmd.Flags()
	flags.StringVar(&o.Dir, "dir", ".", "the `FOLDER` to write into")
	flags.Var(versionFlag(&o.Version), "version", "the release's version")
	flags.Var(pairsFlag(o.Charts), "chart", "where a Helm release's chart comes from, as `[NAMESPACE/]NAME=SOURCE`; repeat for several")
	flags.StringSliceVar(&o.Skip, "skip", nil, "leave the Helm release `[NAMESPACE/]NAME` out; repeat for several")
	flags.Var(pairsFlag(o.Programs), "programs", programsUsage)
	flags.StringVar(&o.UpdaterImage, "updater-image", "", "the `SOURCE` of the updater's image: oci:DIR[:TAG], docker-archive:FILE or HOST/PATH:TAG")
	connected, output := addClusterFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("namespace") {
			return usageErrorf("a release covers all namespaces; leave out --namespace, and leave Helm releases out with --skip")
		}
		if err := authoring.CheckUnused(o.Dir); err != nil {
			return err
		}
		return connected(func(cmd *cobra.Command, _ []string, c cluster) error {
			draft, err := draftBaseline(cmd, c, o)
			if err != nil {
				return err
			}
			if err := draft.Write(); err != nil {
				return err
			}
			addKeyPair(cmd, draft, o.Dir)
			return cmp.Or(printDraft(cmd, output, draft, o.Dir), cmd.Context().Err())
		})(cmd, args)
	}
	return cmd
}

func draftBaseline(cmd *cobra.Command, c cluster, o authoring.BaselineOptions) (*authoring.Draft, error) {
	cmd.PrintErrf("Reading the cluster at %s\n", c.Address())
	snapshot, err := authoring.Observe(cmd.Context(), c.Config, c.Client)
	if err != nil {
		return nil, err
	}
	o.Repositories = readRepositories(cmd)
	if hasTerminal(cmd) {
		o.Ask = interview{cmd, bufio.NewReader(cmd.InOrStdin())}.ask
	}
	return authoring.Baseline(cmd.Context(), snapshot, o)
}

// addKeyPair only warns of a failure, as the release is written and needs no key yet.
func addKeyPair(cmd *cobra.Command, d *authoring.Draft, dir string) {
	prefix := filepath.Join(dir, "cosign")
	files := keyFiles{prefix + ".key", prefix + ".pub"}
	if err := generateKey(cmd, files); errors.Is(err, errKeyExists) {
		return
	} else if err != nil {
		d.Warnings = append(d.Warnings, fmt.Sprintf("No key was made: %v. Then run: stm key generate --prefix %s", err, prefix))
		return
	}
	d.Files = append(d.Files, files.PublicKey, files.PrivateKey)
	d.Summary = append(d.Summary, "Key: new; keep "+files.PrivateKey+" secret")
}

// interview asks questions on a terminal.
type interview struct {
	cmd *cobra.Command
	in  *bufio.Reader
}

func (i interview) ask(question string, accept func(answer string) error) error {
	i.cmd.PrintErrf("\n%s\n", question)
	for {
		i.cmd.PrintErr("> ")
		answer, err := readLine(i.cmd.Context(), i.in)
		if errors.Is(err, io.EOF) {
			return errors.New("the question was not answered, so nothing was written")
		} else if err != nil {
			return err
		}
		// A terminal puts quotes around a file that is dropped on it.
		if err = accept(strings.Trim(answer, `"'`)); err == nil {
			return nil
		}
		i.cmd.PrintErrf("  %v\n", err)
	}
}
