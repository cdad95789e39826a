package testregistry

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/crypto/bcrypt"

	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// app is the registry behind the listener.
type app interface {
	http.Handler
	// Wait returns once the requests under way have ended.
	Wait()
	Close() error
}

func open(dir string, opts Options) (app, error) {
	if IsZot() {
		return startZot(dir, opts)
	}
	if opts.Username == "" {
		return server.Open(dir, server.Options{})
	}
	o := server.Options{Htpasswd: filepath.Join(dir, "htpasswd")}
	err := writeUser(o.Htpasswd, opts.Username, opts.Password)
	if err == nil && opts.Reader != "" {
		o.PullHtpasswd = filepath.Join(dir, "pull-htpasswd")
		err = writeUser(o.PullHtpasswd, opts.Reader, opts.ReaderPassword)
	}
	if err != nil {
		return nil, err
	}
	return server.Open(dir, o)
}

func writeUser(path, name, password string) error {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		return fmt.Errorf("hash the registry's password: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s:%s\n", name, hash), 0o600)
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
