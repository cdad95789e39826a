package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// registryFlags says how a command reaches registries.
type registryFlags struct {
	plainHTTP                 bool
	caFile, certFile, keyFile string
	concurrency               int
}

func addRegistryFlags(cmd *cobra.Command) *registryFlags {
	var f registryFlags
	cmd.Flags().BoolVar(&f.plainHTTP, "plain-http", false, "allow registries that have no TLS (not needed on loopback)")
	cmd.Flags().StringVar(&f.caFile, "ca-file", "", "PEM `FILE` with CA certificates to trust besides the system's")
	cmd.Flags().StringVar(&f.certFile, "cert-file", "", "PEM `FILE` with a client certificate, for registries that ask for one")
	cmd.Flags().StringVar(&f.keyFile, "key-file", "", "PEM `FILE` with the key of the client certificate")
	cmd.Flags().IntVar(&f.concurrency, "concurrency", registry.Concurrency, "most requests in flight to one registry, up to the default")
	return &f
}

// access reads the flags' files into what all registries share.
func (f *registryFlags) access(view *progressView) (r bundle.Registry, err error) {
	if (f.certFile == "") != (f.keyFile == "") {
		return r, usageErrorf("give --cert-file and --key-file together")
	}
	if f.concurrency < 1 || f.concurrency > registry.Concurrency {
		return r, usageErrorf("--concurrency must be from 1 to %d", registry.Concurrency)
	}
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return r, fmt.Errorf("read Docker's credentials: %w", err)
	}
	r = bundle.Registry{PlainHTTP: f.plainHTTP, Credentials: registry.Logins(credentials.Credential(store)), Concurrency: f.concurrency, OnRetry: view.retrying}
	err = cmp.Or(readFlagFile(&r.CA, "ca-file", f.caFile), readFlagFile(&r.ClientCert, "cert-file", f.certFile), readFlagFile(&r.ClientKey, "key-file", f.keyFile))
	return r, err
}

func readFlagFile(into *[]byte, flag, path string) (err error) {
	if path == "" {
		return nil
	}
	if *into, err = safetext.ReadText(path); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// registry reads an address that the user has typed.
func (t *transfer) registry(text string) (bundle.Registry, error) {
	location, err := registry.ParseLocation(text)
	if err != nil {
		return bundle.Registry{}, usageError{err}
	}
	r := t.host(t.context(), location.Host)
	r.Location = text
	return r, nil
}

// host uses TLS wherever the host speaks it, so that one command can mix both kinds of registry.
func (t *transfer) host(ctx context.Context, host string) bundle.Registry {
	r, location := t.common, registry.Location{Host: host}
	r.Location, r.PlainHTTP = host, (r.PlainHTTP || location.Loopback()) && !registry.SpeaksTLS(ctx, location)
	return r
}

// withFlagAdvice adds the remedies that only the command line has.
func withFlagAdvice(err error) error {
	switch {
	case errors.Is(err, registry.ErrPlainHTTP):
		return fmt.Errorf("%w; pass --plain-http to allow it", err)
	case errors.Is(err, registry.ErrClientCert):
		return fmt.Errorf("%w; pass it with --cert-file and --key-file", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; pass its CA with --ca-file", err)
	case errors.Is(err, bundle.ErrUnauthorized):
		return fmt.Errorf("%w; stm takes credentials from docker login", err)
	}
	return err
}
