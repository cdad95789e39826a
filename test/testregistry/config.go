package testregistry

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"             // registers "htpasswd"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem" // registers "filesystem"
	"github.com/sirupsen/logrus"
	"golang.org/x/crypto/bcrypt"

	"github.com/shturval-updater/shturval-updater/test/loopback"
)

func configure(dir string, opts Options) (*configuration.Configuration, error) {
	// distribution logs through logrus's global logger and takes no other from outside.
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.PanicLevel)

	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"delete":      {"enabled": true},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.HTTP.Secret = rand.Text()
	config.Catalog.MaxEntries, config.Tags.MaxTags = 1000, 1000 // as in a parsed configuration file
	if opts.Username == "" {
		return config, nil
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(opts.Password), bcrypt.MinCost)
	if err != nil {
		return nil, fmt.Errorf("hash the registry's password: %w", err)
	}
	path := filepath.Join(dir, "htpasswd")
	config.Auth = configuration.Auth{"htpasswd": {"realm": "testregistry", "path": path}}
	return config, os.WriteFile(path, fmt.Appendf(nil, "%s:%s\n", opts.Username, hash), 0o600)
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
