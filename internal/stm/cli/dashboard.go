package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shturval-updater/shturval-updater/internal/stm/dashboard"
)

const supportVariable = "STM_SUPPORT_URL"

func newDashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Start and watch updates in a browser",
		Long: `Serve a dashboard for every context of your kubeconfig, until Ctrl-C. It needs no internet, and stores nothing.

It acts with your permissions. So it listens only on loopback, and lets in only a browser that has opened the address which it prints.`,
		Example: "  stm dashboard\n  stm dashboard --listen 127.0.0.1:8080 --management hub --support-url https://help.example.com",
		Args:    cobra.NoArgs,
	}
	var opts dashboard.Options
	flags := cmd.Flags()
	listen := flags.String("listen", "127.0.0.1:0", "the loopback `ADDRESS` to listen on; port 0 takes a free one")
	only := flags.StringArray("context", nil, "show only the context of this `NAME`; repeat for several")
	flags.String("kubeconfig", "", "the kubeconfig `FILE` (default: as kubectl finds it)")
	flags.StringVar(&opts.Management, "management", "", "the `CONTEXT` of the management cluster; updating another past it draws a warning")
	flags.StringVar(&opts.SupportURL, "support-url", os.Getenv(supportVariable), "the `URL` of your own support, for the About page; or set "+supportVariable)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if link, err := url.Parse(opts.SupportURL); opts.SupportURL != "" && (err != nil || !slices.Contains([]string{"https", "http", "mailto"}, link.Scheme)) {
			return usageErrorf("the support link %q must start with https://, http:// or mailto:ADDRESS", opts.SupportURL)
		}
		if opts.Contexts, err = readContexts(cmd, *only, opts.Management); err != nil {
			return err
		}
		server, err := dashboard.Listen(cmd.Context(), *listen, opts)
		if errors.Is(err, dashboard.ErrNotLoopback) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		cmd.PrintErrln("Open this address, and keep it to yourself: it gives your permissions. Ctrl-C stops the dashboard.")
		fmt.Fprintln(cmd.OutOrStdout(), server.URL())
		return server.Serve(cmd.Context())
	}
	return cmd
}

// readContexts puts the management cluster first, and the others by name.
func readContexts(cmd *cobra.Command, only []string, management string) (contexts []dashboard.Context, err error) {
	k, err := loadContextFile(cmd)
	if err != nil {
		return nil, err
	}
	if len(only) == 0 {
		only = slices.Collect(maps.Keys(k.file.Contexts))
	}
	names := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(only))), func(name string) bool { return name == management })
	if management != "" {
		names = slices.Insert(names, 0, management)
	}
	for _, name := range names {
		if k.file.Contexts[name] == nil {
			return nil, usageErrorf("the kubeconfig has no context %q; see: kubectl config get-contexts", name)
		}
		config, err := clientcmd.NewNonInteractiveClientConfig(*k.file, name, &clientcmd.ConfigOverrides{}, k.rules).ClientConfig()
		contexts = append(contexts, dashboard.Context{Name: name, Config: config, Err: err})
	}
	return contexts, nil
}
