package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Tags lists a repository's tags. One that does not exist has none.
func (c *Client) Tags(ctx context.Context, repository string) ([]string, error) {
	var tags []string
	err := c.ask(ctx, func(ctx context.Context) error {
		tags = nil
		return c.repository(repository).Tags(ctx, "", func(page []string) error {
			tags = append(tags, page...)
			return nil
		})
	})
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return tags, err
}

// Referrers lists the manifests whose subject is d, through the referrers API or its fallback tag.
func (c *Client) Referrers(ctx context.Context, repository string, d digest.Digest) ([]ocispec.Descriptor, error) {
	var referrers []ocispec.Descriptor
	err := c.ask(ctx, func(ctx context.Context) (err error) {
		referrers, err = c.repository(repository).Predecessors(ctx, ocispec.Descriptor{Digest: d})
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return referrers, err
}

// Manifest fetches a manifest or an index by tag or digest. The digest in the result is
// computed here, as a registry need not send one and may be wrong.
func (c *Client) Manifest(ctx context.Context, repository, name string) (oci.Blob, error) {
	var manifest oci.Blob
	err := c.ask(ctx, func(ctx context.Context) error {
		header := http.Header{"Accept": {strings.Join(oci.ManifestTypes(), ", ")}}
		resp, err := c.send(ctx, http.MethodGet, repository, "manifests", name, header, nil)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		data, err := io.ReadAll(io.LimitReader(resp.Body, oci.MaxManifestSize+1))
		mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
		manifest = oci.NewBlob(mediaType, data)
		return err
	})
	if err != nil {
		return oci.Blob{}, err
	}
	if manifest.MediaType == "text/html" {
		return oci.Blob{}, fmt.Errorf("%s answers with a web page; give the address that docker login takes, not that of the registry's user interface", c.location.Host)
	}
	if manifest.Size > oci.MaxManifestSize {
		return oci.Blob{}, fmt.Errorf("manifest %s is over the limit of %d MiB", name, oci.MaxManifestSize>>20)
	}
	if wanted, err := digest.Parse(name); err == nil && wanted != manifest.Digest {
		return oci.Blob{}, Errorf(oci.ErrCorrupt, "registry %s serves other content under the digest %s", c.location.Host, name)
	}
	return manifest, nil
}

// Blob returns the content of a blob, checked against its descriptor as it is read.
func (c *Client) Blob(repository string, blob ocispec.Descriptor) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		return c.readBlob(ctx, repository, blob, read)
	}
}

func (c *Client) readBlob(ctx context.Context, repository string, blob ocispec.Descriptor, read func(io.Reader) error) error {
	err := c.retry(ctx, func() error {
		resp, err := c.send(ctx, http.MethodGet, repository, "blobs", blob.Digest.String(), http.Header{}, nil)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		return read(oci.Verified(resp.Body, blob))
	})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		if present, probeErr := c.HasBlob(ctx, repository, blob); probeErr == nil && !present {
			return Errorf(ErrNotFound, "not found in %s", c.location)
		}
	}
	return err
}

// HasBlob reports whether the registry can really serve a blob, by reading its last byte. A HEAD
// request would not tell: distribution answers it from a cache that outlives the blob.
func (c *Client) HasBlob(ctx context.Context, repository string, blob ocispec.Descriptor) (bool, error) {
	emptyAnswers := 0
	err := c.ask(ctx, func(ctx context.Context) error {
		header := http.Header{}
		if blob.Size > 0 {
			header.Set("Range", fmt.Sprintf("bytes=%d-%[1]d", blob.Size-1))
		}
		resp, err := c.send(ctx, http.MethodGet, repository, "blobs", blob.Digest.String(), header, nil)
		if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok && answer.StatusCode == http.StatusRequestedRangeNotSatisfiable {
			// An upload would not help, as a registry keeps the copy that it has.
			return Errorf(oci.ErrCorrupt, "registry %s holds only a part of blob %s; delete that from its storage and load the bundle again", c.location.Host, blob.Digest)
		} else if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		_, err = io.ReadFull(resp.Body, make([]byte, min(blob.Size, 1)))
		// With a stale cache the headers promise a byte that never comes. Once could be the network.
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			if emptyAnswers++; emptyAnswers > 1 {
				return ErrNotFound
			}
			return io.ErrUnexpectedEOF
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
