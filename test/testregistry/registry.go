// Package testregistry runs the registry of stm mirror serve inside a test, on loopback,
// with its storage in a folder that the test may damage.
package testregistry

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// Options say how clients must connect. The zero value is anonymous plain HTTP.
type Options struct {
	TLS bool
	// Username, if set, turns on basic authentication.
	Username, Password string
	// Reader and ReaderPassword are a second user, who can only read.
	Reader, ReaderPassword string
}

// Registry is a running registry.
type Registry struct {
	// Host is "127.0.0.1:PORT".
	Host string
	// CA is the PEM certificate of the CA that signed the registry's own. It is nil without TLS.
	CA []byte
	// Dir is the root of the storage.
	Dir string

	app  app
	port *loopback.Port
	tls  *tls.Config

	mu     sync.Mutex
	server *http.Server
}

// Start runs a registry until the test ends.
func Start(t testing.TB, opts Options) *Registry {
	t.Helper()
	r, err := New(t.TempDir(), opts)
	if err != nil {
		t.Fatalf("start a registry: %v", err)
	}
	t.Cleanup(r.Close)
	return r
}

// New runs a registry that stores its content in dir, until Close.
func New(dir string, opts Options) (*Registry, error) {
	var err error
	r := &Registry{Dir: dir}
	if opts.TLS {
		if r.tls, r.CA, err = serverTLS(); err != nil {
			return nil, err
		}
	}
	if r.port, err = loopback.Reserve(); err != nil {
		return nil, err
	}
	r.Host = r.port.Address()
	if r.app, err = open(dir, opts); err != nil {
		r.port.Release()
		return nil, err
	}
	if err := r.Restart(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// DeleteBlob removes a blob's or a manifest's data, as a faulty disk or garbage collector would.
// Whatever refers to it stays.
func (r *Registry) DeleteBlob(d digest.Digest) error {
	for _, file := range r.blobFiles(d) {
		if err := os.Remove(file); err != nil {
			return fmt.Errorf("delete blob %s: %w", d, err)
		}
	}
	return nil
}

// BlobFile is where the data of a blob or a manifest lies.
func (r *Registry) BlobFile(d digest.Digest) string { return r.blobFiles(d)[0] }

// blobFiles has one for each of zot's repositories, which are hard links.
func (r *Registry) blobFiles(d digest.Digest) (files []string) {
	_ = filepath.WalkDir(filepath.Join(r.Dir, "zot"), func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == d.Encoded() {
			files = append(files, path)
		}
		return nil
	})
	if len(files) > 0 {
		return files
	}
	return []string{filepath.Join(r.Dir, "docker/registry/v2/blobs", d.Algorithm().String(), d.Encoded()[:2], d.Encoded(), "data")}
}

// Handler answers as the listener does.
func (r *Registry) Handler() http.Handler { return r.app }

// CollectGarbage returns the bytes that distribution has freed. zot's collection is off.
func (r *Registry) CollectGarbage(ctx context.Context) (int64, error) {
	if distribution, ok := r.app.(*server.Registry); ok {
		return distribution.CollectGarbage(ctx)
	}
	return 0, nil
}

// Stop drops all connections and refuses new ones until Restart.
func (r *Registry) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.server != nil {
		_ = r.server.Close()
	}
	r.app.Wait()
	r.server = nil
}

// Restart serves the same content on the same port again.
func (r *Registry) Restart() error {
	r.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", r.Host)
	if err != nil {
		return fmt.Errorf("start the registry: %w", err)
	}
	if r.tls != nil {
		listener = tls.NewListener(listener, r.tls)
	}
	serving := make(chan struct{})
	r.server = &http.Server{
		Handler:           r.app,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		// Close only closes a listener that Serve has taken over, which it has by this call.
		BaseContext: func(net.Listener) context.Context {
			close(serving)
			return context.Background()
		},
	}
	go func(s *http.Server) { _ = s.Serve(listener) }(r.server)
	<-serving
	return nil
}

// Close stops the registry for good. It leaves Dir in place.
func (r *Registry) Close() {
	r.Stop()
	_ = r.app.Close()
	r.port.Release()
}
