package oci

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Cache is safe for several goroutines and processes. A nil Cache keeps nothing.
type Cache struct {
	dir       string
	onFailure func(error)
	failed    sync.Once
	grown     atomic.Bool
}

// NewCache returns the cache in a folder, which is made when needed, or nil if dir is empty.
// onFailure learns of the first download that could not be kept.
func NewCache(dir string, onFailure func(error)) *Cache {
	if dir == "" {
		return nil
	}
	// A folder of its own, as files are deleted from it and dir may be any.
	return &Cache{dir: filepath.Join(dir, "stm-downloads"), onFailure: onFailure}
}

// Copy writes the content with the digest to w: from the cache, or else from download, whose result the caller checks.
func (c *Cache) Copy(ctx context.Context, d digest.Digest, w io.Writer, download func(io.Writer) error) error {
	if file := c.open(ctx, d); file != nil {
		defer func() { _ = file.Close() }()
		_, err := io.Copy(w, Cancellable(ctx, file))
		return err
	}
	return c.keep(d, func(entry io.Writer) error { return download(io.MultiWriter(w, entry)) })
}

// Content is source, read through the cache.
func (c *Cache) Content(blob ocispec.Descriptor, source Content) Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		if file := c.open(ctx, blob.Digest); file != nil {
			return Opened(blob, func() (io.ReadCloser, error) { return file, nil })(ctx, read)
		}
		return source(ctx, func(r io.Reader) error {
			return c.keep(blob.Digest, func(entry io.Writer) error { return read(io.TeeReader(r, entry)) })
		})
	}
}

func (c *Cache) serves(d digest.Digest) bool {
	return c != nil && d.Validate() == nil && d.Algorithm() == digest.SHA256
}

// open returns an entry that is intact, or nil. The download that follows replaces a damaged one.
func (c *Cache) open(ctx context.Context, d digest.Digest) *os.File {
	if !c.serves(d) {
		return nil
	}
	file, err := os.Open(filepath.Join(c.dir, d.Encoded()))
	if err != nil {
		return nil
	}
	actual, err := digest.FromReader(Cancellable(ctx, file))
	if _, seekErr := file.Seek(0, io.SeekStart); err != nil || seekErr != nil || actual != d {
		_ = file.Close()
		return nil
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // A read-only cache still serves.
	return file
}

// keep stores what fill writes, if that has the digest.
func (c *Cache) keep(d digest.Digest, fill func(io.Writer) error) error {
	if !c.serves(d) {
		return fill(io.Discard)
	}
	_ = os.MkdirAll(c.dir, 0o700) // The next step fails too.
	file, err := os.CreateTemp(c.dir, d.Encoded()+".*"+partialSuffix)
	if err != nil {
		c.fail(err)
		return fill(io.Discard)
	}
	c.grown.Store(true)
	defer func() { _ = os.Remove(file.Name()) }()
	e := &entry{file: file, verifier: d.Verifier()}
	err = fill(e)
	if complete, failure := e.close(); failure != nil {
		c.fail(failure)
	} else if complete {
		_ = os.Rename(file.Name(), filepath.Join(c.dir, d.Encoded())) // Windows refuses while another build reads its copy.
	}
	return err
}

func (c *Cache) fail(err error) { c.failed.Do(func() { c.onFailure(err) }) }

// entry is a file in the making. Its writes never fail, so that a full disk does not end the download.
type entry struct {
	// An HTTP request may still be reading its body, and so writing here, after it has been answered.
	mu       sync.Mutex
	file     *os.File
	verifier digest.Verifier
	err      error
}

func (e *entry) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err == nil {
		_, e.err = e.file.Write(p)
	}
	return e.verifier.Write(p)
}

func (e *entry) close() (complete bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.verifier.Verified(), errors.Join(e.err, e.file.Close())
}
