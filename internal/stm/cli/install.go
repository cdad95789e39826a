package cli

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/install"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

type installFlags struct {
	install.Options
	from, passwordFile string
	keyPaths           []string
	values             values.Options
	yes, dryRun        bool
	registry           *registryFlags
	output             *outputFormat
}

func newInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install --from REGISTRY/PREFIX --key PUBLIC_KEY --version VERSION",
		Short: "Point a cluster at a mirror, and install the updater from it",
		Long: "Point each node's containerd and kubeadm at a mirror, and install the updater from the release that the cluster is on.\n" +
			"It shows its plan first, and restarts no workload. Run it again to carry on after a failure, to set up nodes\n" +
			"that have joined since, or to hand out a new password or CA. Your own login stays on this machine.",
		Example: "  stm install --from registry.example.com/platform --key cosign.pub --version 1.0.0 --ca-file ca.crt\n" +
			"  stm install --from registry.example.com/platform --key cosign.pub --version 1.0.0 \\\n" +
			"    --pull-username nodes --pull-password-file password.txt --set update.nodes.soak=2m --yes",
		Args: cobra.NoArgs,
	}
	f := &installFlags{registry: addRegistryFlags(cmd), output: addOutputFlag(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "", "the mirror, as `REGISTRY/PREFIX` under which the nodes reach it too")
	flags.StringArrayVar(&f.keyPaths, "key", nil, "`FILE` with trusted public keys; repeat for several")
	flags.StringVar(&f.Version, "version", "", "the release `VERSION` that the cluster is on now")
	flags.StringVar(&f.Channel, "channel", "", "`NAME` of the channel to follow (default: the cluster's, or stable)")
	flags.StringVar(&f.Login.Username, "pull-username", "", "`NAME` of the login that the cluster and its nodes get, which should only be able to read")
	flags.StringVar(&f.passwordFile, "pull-password-file", "", "`FILE` with the password of --pull-username")
	flags.BoolVar(&f.ShareLogin, "share-my-login", false, "give the cluster and every node your own login from docker login, with all its permissions")
	flags.BoolVar(&f.Anonymous, "pull-anonymously", false, "take the mirror's login away from the cluster and its nodes")
	cmd.MarkFlagsMutuallyExclusive("pull-username", "share-my-login", "pull-anonymously")
	flags.StringArrayVarP(&f.values.ValueFiles, "values", "f", nil, "YAML `FILE` with values for the updater's chart; repeat for several")
	flags.StringArrayVar(&f.values.Values, "set", nil, "a value for the updater's chart, as `KEY=VALUE` in helm's syntax; repeat for several")
	flags.BoolVar(&f.SkipNodes, "skip-nodes", false, "leave containerd and kubeadm's configuration alone, as you manage them yourself")
	flags.BoolVarP(&f.yes, "yes", "y", false, "install without asking")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the plan and change nothing")
	// The updater cannot present a client certificate.
	flags.Lookup("cert-file").Hidden, flags.Lookup("key-file").Hidden = true, true
	run := addClusterFlags(cmd)(func(cmd *cobra.Command, _ []string, c cluster) error { return withFlagAdvice(f.run(cmd, c)) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(); err != nil {
			return err
		}
		if err := f.readFiles(); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

func (f *installFlags) check() error {
	version, err := versionmap.ParseVersion(f.Version)
	switch {
	case f.from == "":
		return usageErrorf("name the mirror with --from")
	case len(f.keyPaths) == 0:
		return usageErrorf("give the public key that signs the releases with --key")
	case f.Version == "":
		return usageErrorf("name the release that the cluster is on now with --version")
	case err != nil:
		return usageErrorf("--version: %w", err)
	case (f.Login.Username == "") != (f.passwordFile == ""):
		return usageErrorf("give --pull-username and --pull-password-file together")
	case f.registry.certFile+f.registry.keyFile != "":
		return usageErrorf("the updater cannot present a client certificate; use a mirror that takes a password")
	}
	f.Version = version.String()
	return nil
}

func (f *installFlags) readFiles() (err error) {
	for _, path := range f.keyPaths {
		text, err := safetext.ReadText(path)
		if err != nil {
			return fmt.Errorf("--key: %w", err)
		}
		if _, err := bundle.ParseKeys(text); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		f.Keys = append(f.Keys, install.SplitKeys(string(text))...)
	}
	var password []byte
	if err := readFlagFile(&password, "pull-password-file", f.passwordFile); err != nil {
		return err
	}
	f.Login.Password = strings.TrimRight(string(password), "\r\n")
	if f.passwordFile != "" && (f.Login.Password == "" || strings.ContainsAny(f.Login.Password, "\n\x00")) {
		return fmt.Errorf("--pull-password-file: %s must hold the password, as one line of UTF-8", f.passwordFile)
	}
	if f.Values, err = f.values.MergeValues(textFiles); err != nil {
		return fmt.Errorf("read the chart's values: %w", err)
	}
	if err := install.CheckValues(f.Values); err != nil {
		return usageError{err}
	}
	return nil
}

// textFiles has Helm read a path as every other text file is read. It takes a drive letter for a scheme.
var textFiles = getter.Providers{{Schemes: append(strings.Split("abcdefghijklmnopqrstuvwxyz", ""), ""), New: func(...getter.Option) (getter.Getter, error) { return textFile{}, nil }}}

type textFile struct{}

func (textFile) Get(path string, _ ...getter.Option) (*bytes.Buffer, error) {
	text, err := safetext.ReadText(path)
	return bytes.NewBuffer(text), err
}

type installResult struct {
	*install.Plan
	Installed bool                            `json:"installed"`
	Channel   *v1.ShturvalUpdateChannelStatus `json:"channel,omitempty"`
}

func (f *installFlags) prepare(cmd *cobra.Command, c cluster) (*install.Plan, error) {
	t, err := beginTransfer(cmd, f.registry, []string{f.from})
	if err != nil {
		return nil, err
	}
	f.Mirror = t.targets[0]
	f.Progress = func(line string) { t.view.show(bundle.Progress{Step: line}) }
	return install.Prepare(cmd.Context(), c.Cluster, f.Options)
}

func (f *installFlags) run(cmd *cobra.Command, c cluster) error {
	plan, err := f.prepare(cmd, c)
	if err != nil {
		return err
	}
	defer func() { plan.Close() }()
	if f.dryRun {
		return f.output.print(cmd, installResult{Plan: plan}, func(w io.Writer) {
			writeInstallPlan(w, plan)
			fmt.Fprintln(w, "Nothing was changed.")
		})
	}
	if err := untilAgreed(cmd, func() error {
		if writeInstallPlan(f.output.forPlan(cmd), plan); f.yes {
			return nil
		} else if err := confirm(cmd, "Go ahead?", "nothing was changed"); err != nil {
			return err
		}
		present, err := install.Prepare(cmd.Context(), c.Cluster, f.Options)
		if err != nil {
			return err
		}
		agreed := plan.Terms().Agree()
		plan.Close()
		plan = present
		return agreed.Covers(plan.Terms())
	}); err != nil {
		return err
	}
	ch, err := plan.Apply(cmd.Context())
	if err != nil {
		return explainInstall(plan, err)
	}
	if err := f.output.print(cmd, installResult{plan, true, &ch.Status}, func(w io.Writer) { writeInstalled(w, plan, ch) }); err != nil {
		return err
	}
	// A map may well name a later release that has yet to be loaded.
	if report.Of(ch.Status.Conditions).Reason == v1.ReasonReleaseMissing {
		return plan.LeftOut()
	}
	return errors.Join(admin.ChannelProblem(ch), plan.LeftOut())
}

func explainInstall(plan *install.Plan, err error) error {
	text := safetext.Printable(err.Error())
	switch {
	// The cluster's errors arrive as text.
	case strings.Contains(text, x509.UnknownAuthorityError{}.Error()) && plan.Containerd != nil && !plan.Containerd.CA:
		return fmt.Errorf("%s\nThe node does not trust the mirror's CA as this machine does; pass it with --ca-file", text)
	case errors.Is(err, install.ErrByHand) && plan.Containerd != nil:
		return fmt.Errorf("%s\n%s\n%s", text, install.FirstNode, plan.ByHand())
	case errors.Is(err, install.ErrByHand):
		return fmt.Errorf("%s\n%s", text, plan.ByHand())
	}
	return fmt.Errorf("%s\nFix the cause and run the command again. It carries on where it stopped", text)
}
