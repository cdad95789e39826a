package cli

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
)

type serveFlags struct {
	server.Options
	listen, certFile, keyFile string
	insecure, collectGarbage  bool
}

func newMirrorServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Run a registry that keeps its content in a folder",
		Long:  "Run a registry that keeps its content in a folder, until it is interrupted. Beyond loopback it needs TLS and passwords.",
		Example: `  stm mirror serve /srv/mirror
  stm mirror serve /srv/mirror --listen :5000 --tls-cert tls.crt --tls-key tls.key --htpasswd loaders --pull-htpasswd readers`,
		Args: oneArg("folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(); err != nil {
				return err
			}
			return f.serve(cmd, args[0])
		},
	}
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
	switch {
	case err != nil:
		return usageErrorf("--listen takes HOST:PORT, such as 127.0.0.1:5000, not %q", f.listen)
	case (f.certFile == "") != (f.keyFile == ""):
		return usageErrorf("give --tls-cert and --tls-key together")
	case f.ReadOnly && f.collectGarbage:
		return usageErrorf("--collect-garbage changes the folder, so it does not go with --read-only")
	case f.exposed() && !f.insecure:
		return usageErrorf("other machines can reach %s, so it needs --tls-cert, --tls-key and --htpasswd; pass --allow-insecure to do without", f.listen)
	}
	return nil
}

func (f *serveFlags) exposed() bool {
	return !registry.Location{Host: f.listen}.Loopback() && (f.certFile == "" || f.Htpasswd+f.PullHtpasswd == "")
}

func (f *serveFlags) serve(cmd *cobra.Command, dir string) (err error) {
	var tlsConfig *tls.Config
	if f.certFile != "" {
		if tlsConfig, err = server.LoadTLS(f.certFile, f.keyFile); err != nil {
			return err
		}
	}
	r, err := server.Open(dir, f.Options)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	if f.collectGarbage {
		cmd.PrintErrln("Collecting garbage in", dir)
		freed, err := r.CollectGarbage(cmd.Context())
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Freed %s.\n", byteSize(freed))
	}
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	scheme := "http"
	if tlsConfig != nil {
		scheme, listener = "https", tls.NewListener(listener, tlsConfig)
	}
	f.announce(cmd, dir, scheme+"://"+listener.Addr().String())
	return r.Serve(cmd.Context(), listener, cmd.ErrOrStderr())
}

func (f *serveFlags) announce(cmd *cobra.Command, dir, url string) {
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
		dir += " read-only"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Serving %s at %s\n", dir, url)
}
