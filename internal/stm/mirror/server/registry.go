// Package server is a registry for a site that has none: distribution on a folder, or bundles as they lie.
// It is apart from package mirror so that only the binaries which serve link distribution.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	"github.com/gofrs/flock"
	"github.com/sirupsen/logrus"
)

const lockName = "stm-mirror.lock"

// Options say what clients may do.
type Options struct {
	// Htpasswd is a file of users and bcrypt hashes, and PullHtpasswd one of users who can only read.
	// With neither, access is anonymous.
	Htpasswd, PullHtpasswd string
	ReadOnly               bool
}

// Registry answers the OCI distribution API from bundles, or from a folder, which it holds until Close.
type Registry struct {
	dir      string
	readOnly bool
	users    users
	handler  http.Handler
	release  func() error
	// requests is read-locked by each request, so that others can wait for the last write to the folder.
	requests sync.RWMutex
}

// distribution logs through logrus's global logger only, and its lines hold upload tokens and user names.
var silenceDistribution = sync.OnceFunc(func() {
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.PanicLevel)
})

// Open takes a folder, and makes it unless the registry is read-only.
func Open(dir string, o Options) (*Registry, error) {
	users, err := openUsers(o)
	if err != nil {
		return nil, err
	}
	if err := prepareFolder(dir, o.ReadOnly); err != nil {
		return nil, err
	}
	lock, err := lockFolder(dir, o.ReadOnly)
	if err != nil {
		return nil, err
	}
	silenceDistribution()
	app := handlers.NewApp(context.Background(), configure(dir, o))
	return &Registry{dir: dir, readOnly: o.ReadOnly, users: users, handler: app, release: func() error { return errors.Join(app.Shutdown(), lock.Close()) }}, nil
}

func prepareFolder(dir string, readOnly bool) error {
	if !readOnly {
		return os.MkdirAll(dir, 0o750)
	}
	if _, err := os.Stat(filepath.Join(dir, storageRoot)); err != nil {
		return fmt.Errorf("%s holds no registry to serve read-only: %w", dir, err)
	}
	return nil
}

func lockFolder(dir string, readOnly bool) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetPermissions(0o644))
	locked, err := lock.TryLock()
	if err != nil && readOnly {
		// Read-only media take no lock file, and where there is none, no server holds it.
		if _, err := os.Stat(lock.Path()); errors.Is(err, fs.ErrNotExist) {
			return lock, nil
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("another stm mirror serve is using %s; stop it first, or give another folder", dir)
	}
	return lock, nil
}

// configure leaves out the descriptor cache, which goes on reporting blobs that are gone.
func configure(dir string, o Options) *configuration.Configuration {
	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem": {"rootdirectory": dir},
		"delete":     {"enabled": true},
		"maintenance": {
			"uploadpurging": map[any]any{"enabled": false},
			"readonly":      map[any]any{"enabled": o.ReadOnly},
		},
	}}
	config.HTTP.Secret = rand.Text()
	config.Catalog.MaxEntries, config.Tags.MaxTags = 1000, 1000 // as in a parsed configuration file
	// Old Windows images name layers on their vendor's site. The registry only stores those addresses.
	config.Validation.Manifests.URLs.Allow = []string{"^https?://"}
	return config
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if !r.users.admit(w, req) {
		return
	}
	r.requests.RLock()
	defer r.requests.RUnlock()
	if req.Method == http.MethodDelete {
		// A manifest goes before its tags, which would stay for good if the client hung up in between.
		req = req.WithContext(context.WithoutCancel(req.Context()))
	}
	r.handler.ServeHTTP(w, req)
}

// Wait returns once the requests under way have ended.
func (r *Registry) Wait() {
	r.requests.Lock()
	defer r.requests.Unlock()
}

// Close waits for the requests under way and gives up the folder.
func (r *Registry) Close() error {
	r.Wait()
	return r.release()
}
