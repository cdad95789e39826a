package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// registryFlags says how a command reaches registries.
type registryFlags struct {
	to        []string
	plainHTTP bool
	caFile    string
}

func addRegistryFlags(cmd *cobra.Command) *registryFlags {
	var f registryFlags
	cmd.Flags().StringArrayVar(&f.to, "to", nil, "`REGISTRY/PREFIX` to load into; repeat for several")
	cmd.Flags().BoolVar(&f.plainHTTP, "plain-http", false, "allow registries that have no TLS (not needed on loopback)")
	cmd.Flags().StringVar(&f.caFile, "ca-file", "", "PEM `FILE` with CA certificates to trust besides the system's")
	return &f
}

// registryAccess is the flags with their files read.
type registryAccess struct {
	allowPlainHTTP bool
	ca             []byte
	credentials    auth.CredentialFunc
	targets        []bundle.Registry
}

func (f *registryFlags) access(ctx context.Context) (*registryAccess, error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return nil, fmt.Errorf("read Docker's credentials: %w", err)
	}
	a := &registryAccess{allowPlainHTTP: f.plainHTTP, credentials: credentials.Credential(store)}
	if f.caFile != "" {
		if a.ca, err = os.ReadFile(f.caFile); err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
	}
	for _, text := range f.to {
		location, err := registry.ParseLocation(text)
		if err != nil {
			return nil, usageErrorf("--to: %w", err)
		}
		target := a.registry(ctx, location.Host)
		target.Location = text
		a.targets = append(a.targets, target)
	}
	return a, nil
}

// registry uses TLS wherever the host speaks it, so that one build can mix both kinds of registry.
func (a *registryAccess) registry(ctx context.Context, host string) bundle.Registry {
	r := bundle.Registry{Location: host, CA: a.ca, Credentials: a.credentials}
	if location := (registry.Location{Host: host}); a.allowPlainHTTP || location.Loopback() {
		r.PlainHTTP = !registry.SpeaksTLS(ctx, location)
	}
	return r
}

// withFlagAdvice adds the remedies that only the command line has.
func withFlagAdvice(err error) error {
	switch {
	case errors.Is(err, registry.ErrPlainHTTP):
		return fmt.Errorf("%w; pass --plain-http to allow it", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; pass its CA with --ca-file", err)
	case errors.Is(err, bundle.ErrUnauthorized):
		return fmt.Errorf("%w; stm takes credentials from docker login", err)
	}
	return err
}
