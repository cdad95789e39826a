package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
)

type serveFlags struct {
	server.Options
	listen, certFile, keyFile string
	insecure, collectGarbage  bool
	bundles                   []string
	prefix                    string
	keyPaths                  []string
}

func newMirrorServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve {DIR | --bundle FILE_OR_FOLDER --prefix PREFIX}",
		Short: "Run a registry that keeps its content in a folder, or that serves bundles in place",
		Long: "Run a registry that keeps its content in a folder, until it is interrupted. Beyond loopback it needs TLS and passwords.\n" +
			"With --bundle it serves bundles read-only from where they lie, as if they had been loaded.",
		Example: `  stm mirror serve /srv/mirror
  stm mirror serve /srv/mirror --listen :5000 --tls-cert tls.crt --tls-key tls.key --htpasswd loaders --pull-htpasswd readers
  stm mirror serve --bundle /media/usb --prefix platform --key cosign.pub`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(f.bundles) == 0 {
				return oneArg("folder")(cmd, args)
			} else if len(args) > 0 {
				return usageErrorf("--bundle needs no folder to store in; for %s, repeat --bundle, or name the folder of the bundles", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(); err != nil {
				return err
			} else if len(f.bundles) > 0 {
				return f.serveBundles(cmd)
			}
			return f.serveFolder(cmd, args[0])
		},
	}
	cmd.Flags().StringArrayVar(&f.bundles, "bundle", nil, "serve this `FILE_OR_FOLDER`: a bundle, a volume, or a folder of those; repeat for several")
	cmd.Flags().StringVar(&f.prefix, "prefix", "", "with --bundle, the `PREFIX` of the repositories, such as platform")
	cmd.Flags().StringArrayVar(&f.keyPaths, "key", nil, "with --bundle, a `FILE` with public keys to check the signatures with; repeat for several")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:5000", "`HOST:PORT` to listen on; port 0 takes a free one")
	cmd.Flags().StringVar(&f.certFile, "tls-cert", "", "PEM `FILE` with the server's certificate and its chain")
	cmd.Flags().StringVar(&f.keyFile, "tls-key", "", "PEM `FILE` with the certificate's key")
	cmd.Flags().StringVar(&f.Htpasswd, "htpasswd", "", "`FILE` with the users who may pull, push and delete, as from htpasswd -B")
	cmd.Flags().StringVar(&f.PullHtpasswd, "pull-htpasswd", "", "`FILE` with the users who may only pull, such as clusters")
	cmd.Flags().BoolVar(&f.insecure, "allow-insecure", false, "listen beyond loopback without TLS or without passwords")
	cmd.Flags().BoolVar(&f.ReadOnly, "read-only", false, "refuse pushes and deletes")
	cmd.Flags().BoolVar(&f.collectGarbage, "collect-garbage", false, "free the space of pruned releases and unfinished uploads before serving")
	return cmd
}

func (f *serveFlags) check() error {
	_, port, err := net.SplitHostPort(f.listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	f.prefix, f.ReadOnly = strings.Trim(f.prefix, "/"), f.ReadOnly || len(f.bundles) > 0
	switch {
	case len(f.bundles) == 0 && (f.prefix != "" || len(f.keyPaths) > 0):
		return usageErrorf("--prefix and --key go with --bundle")
	case f.prefix != "" && !registry.ValidPath(f.prefix):
		return usageErrorf("--prefix takes a lower-case path without the host, such as platform, not %q", f.prefix)
	case err != nil:
		return usageErrorf("--listen takes HOST:PORT, such as 127.0.0.1:5000, not %q", f.listen)
	case (f.certFile == "") != (f.keyFile == ""):
		return usageErrorf("give --tls-cert and --tls-key together")
	case f.ReadOnly && f.collectGarbage:
		return usageErrorf("--collect-garbage changes the folder, so it does not go with --read-only or --bundle")
	case f.exposed() && !f.insecure:
		return usageErrorf("other machines can reach %s, so it needs --tls-cert, --tls-key and --htpasswd; pass --allow-insecure to do without", f.listen)
	}
	return nil
}

func (f *serveFlags) exposed() bool {
	return !registry.Location{Host: f.listen}.Loopback() && (f.certFile == "" || f.Htpasswd+f.PullHtpasswd == "")
}

func (f *serveFlags) serveFolder(cmd *cobra.Command, dir string) error {
	return f.serve(cmd, dir, func() (*server.Registry, error) {
		r, err := server.Open(dir, f.Options)
		if err != nil || !f.collectGarbage {
			return r, err
		}
		cmd.PrintErrln("Collecting garbage in", dir)
		freed, err := r.CollectGarbage(cmd.Context())
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Freed %s.\n", byteSize(freed))
		return r, nil
	})
}

func (f *serveFlags) serveBundles(cmd *cobra.Command) error {
	keys, err := readPublicKeys(f.keyPaths)
	if err != nil {
		return err
	}
	bundles, err := openBundles(cmd, f.bundles)
	if err != nil {
		return err
	}
	for _, b := range bundles {
		defer func() { _ = b.Close() }()
	}
	layout, err := bundle.LayOut(cmd.Context(), bundles, path.Join(f.listen, f.prefix), keys)
	if err != nil {
		return err
	}
	for _, warning := range layout.Warnings {
		cmd.PrintErrf("Warning: %s.\n", safetext.OneLine(warning))
	}
	faults := log.New(cmd.ErrOrStderr(), "", log.LstdFlags)
	return f.serve(cmd, listDocuments(layout.Releases, layout.Maps), func() (*server.Registry, error) {
		return server.OpenBundles(layout, f.prefix, f.Options, func(err error) { faults.Print(err) })
	})
}

func (f *serveFlags) serve(cmd *cobra.Command, what string, open func() (*server.Registry, error)) (err error) {
	var tlsConfig *tls.Config
	if f.certFile != "" {
		if tlsConfig, err = server.LoadTLS(f.certFile, f.keyFile); err != nil {
			return err
		}
	}
	r, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	scheme := "http"
	if tlsConfig != nil {
		scheme, listener = "https", tls.NewListener(listener, tlsConfig)
	}
	f.announce(cmd, what, scheme+"://"+path.Join(listener.Addr().String(), f.prefix))
	return r.Serve(cmd.Context(), listener, cmd.ErrOrStderr())
}

func (f *serveFlags) announce(cmd *cobra.Command, what, url string) {
	switch {
	case !f.exposed():
	case f.Htpasswd+f.PullHtpasswd != "":
		cmd.PrintErrln("Warning: without TLS, passwords cross the network in the clear.")
	case f.ReadOnly:
		cmd.PrintErrln("Warning: whoever reaches this address can read the mirror.")
	default:
		cmd.PrintErrln("Warning: whoever reaches this address can read, change and delete the mirror's content.")
	}
	if f.ReadOnly {
		what += " read-only"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Serving %s at %s\n", what, url)
}
