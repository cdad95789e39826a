package testregistry

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/crypto/bcrypt"

	"github.com/shturval-updater/shturval-updater/internal/mirror/server"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

func open(dir string, opts Options) (*server.Registry, error) {
	if opts.Username == "" {
		return server.Open(dir, server.Options{})
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(opts.Password), bcrypt.MinCost)
	if err != nil {
		return nil, fmt.Errorf("hash the registry's password: %w", err)
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "htpasswd")
	if err := os.WriteFile(path, fmt.Appendf(nil, "%s:%s\n", opts.Username, hash), 0o600); err != nil {
		return nil, err
	}
	return server.Open(dir, server.Options{Htpasswd: path})
}

func serverTLS() (config *tls.Config, ca []byte, err error) {
	cert, err := loopback.NewCertificate()
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(cert.Cert, cert.Key)
	if err != nil {
		return nil, nil, fmt.Errorf("load the registry's certificate: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, cert.CA, nil
}
