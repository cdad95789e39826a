package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

const (
	mirrorCAFile     = "mirror-ca.crt"
	dockerConfigFile = "config.json"
)

type dockerConfig struct {
	Auths map[string]authn.AuthConfig `json:"auths"`
}

func (s *Sandbox) startMirror() (mirror kubelet.Mirror, err error) {
	if s.Registry, err = testregistry.New(s.path("registry"), s.opts.Mirror); err != nil {
		return mirror, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.Registry.CA)
	mirror = kubelet.Mirror{
		Host:      s.Registry.Host,
		Prefix:    "platform",
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}},
		Auth:      authn.Anonymous,
	}
	s.Mirror = mirror.Repository()
	config := dockerConfig{Auths: map[string]authn.AuthConfig{}}
	if s.opts.Mirror.Username != "" {
		login := authn.AuthConfig{Username: s.opts.Mirror.Username, Password: s.opts.Mirror.Password}
		mirror.Auth, config.Auths[mirror.Host] = authn.FromConfig(login), login
	}
	text, err := json.Marshal(config)
	return mirror, errors.Join(err, s.writeFile(dockerConfigFile, text), s.writeFile(mirrorCAFile, s.Registry.CA))
}

func (s *Sandbox) fillMirror(ctx context.Context) (err error) {
	if s.Samples, err = samples.Build(ctx, samples.Options{Versions: []string{s.opts.Version}}); err != nil {
		return err
	}
	return s.Load(ctx, s.opts.Version)
}

// Load builds the sample bundles of the given versions, unless they are cached, and loads them in that order.
func (s *Sandbox) Load(ctx context.Context, versions ...string) error {
	if err := s.Samples.Add(ctx, versions...); err != nil {
		return err
	}
	for _, version := range versions {
		if err := s.LoadFile(ctx, s.Samples.Bundle(version)); err != nil {
			return err
		}
	}
	return nil
}

// LoadFile runs "stm bundle load" into the mirror.
func (s *Sandbox) LoadFile(ctx context.Context, bundle string) error {
	_, err := s.Run(ctx, "stm", append([]string{"bundle", "load", bundle, "--to", s.Mirror}, s.caFlags()...)...)
	return err
}

// caFlags suit both stm and helm.
func (s *Sandbox) caFlags() []string {
	if !s.opts.Mirror.TLS {
		return nil
	}
	return []string{"--ca-file", s.path(mirrorCAFile)}
}

// CopyBundles writes VERSION.tar into dir for each version. They are copies, which a person may damage at will.
func (s *Sandbox) CopyBundles(ctx context.Context, dir string, versions ...string) error {
	if err := errors.Join(s.Samples.Add(ctx, versions...), os.MkdirAll(dir, 0o750)); err != nil {
		return err
	}
	for _, version := range versions {
		if _, err := s.Run(ctx, "cp", s.Samples.Bundle(version), dir); err != nil {
			return err
		}
	}
	return nil
}
