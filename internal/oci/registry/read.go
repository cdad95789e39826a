package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Manifest fetches a manifest or an index by tag or digest. The digest in the result is
// computed here, as a registry need not send one and may be wrong.
func (c *Client) Manifest(ctx context.Context, repository, name string) (oci.Blob, error) {
	var manifest oci.Blob
	err := c.readSurely(ctx, func() (got, promised digest.Digest, err error) {
		resp, err := c.getManifest(ctx, repository, name)
		if err != nil {
			return "", "", err
		}
		defer func() { _ = resp.Body.Close() }()
		data, err := io.ReadAll(io.LimitReader(resp.Body, oci.MaxManifestSize+1))
		mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
		if manifest, promised = oci.NewBlob(mediaType, data), digest.Digest(name); promised.Validate() != nil {
			promised = digest.Digest(resp.Header.Get(digestHeader))
		}
		return manifest.Digest, promised, err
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

const (
	digestHeader = "Docker-Content-Digest"
	// maxReads is enough for two reads in a row to agree after one that was damaged.
	maxReads = 3
)

// readSurely repeats a read until it has the digest that was promised, or gives the same twice.
// So damage on the way is never taken for what the registry holds.
func (c *Client) readSurely(ctx context.Context, read func() (got, promised digest.Digest, err error)) error {
	var got, promised, former digest.Digest
	for range maxReads {
		err := c.retry(ctx, func() (err error) {
			got, promised, err = read()
			return err
		})
		if err != nil || got == promised || got == former {
			return err
		}
		former = got
	}
	return nil
}

// Authorization returns the header with which the registry has just served a manifest, for a binary that
// takes no password in secret. It is empty if the registry asked for none. A token in it soon expires.
func (c *Client) Authorization(ctx context.Context, repository, name string) (value string, err error) {
	err = c.retry(ctx, func() error {
		resp, err := c.getManifest(ctx, repository, name)
		if err != nil {
			return err
		}
		first := resp.Request
		for first.Response != nil { // A redirect to the registry's storage drops the header.
			first = first.Response.Request
		}
		value = first.Header.Get("Authorization")
		return resp.Body.Close()
	})
	return value, err
}

func (c *Client) getManifest(ctx context.Context, repository, name string) (*http.Response, error) {
	header := http.Header{"Accept": {strings.Join(oci.ManifestTypes(), ", ")}}
	return c.send(ctx, request{method: http.MethodGet, repository: repository, endpoint: "manifests", name: name, header: header})
}

// HasBlob reports whether the registry can really serve a blob, by reading its last byte. A HEAD
// request would not tell: distribution answers it from a cache that outlives the blob.
//
// A LongRetry client takes ErrForbidden for absent, as some registries mean it so and the upload that follows
// will tell. Other clients only read, so they report it.
func (c *Client) HasBlob(ctx context.Context, repository string, blob ocispec.Descriptor) (bool, error) {
	return c.present(c.probe(ctx, brief, repository, blob))
}

// LinksBlob is HasBlob for a blob whose bytes the registry has just served from another repository.
// It asks with HEAD, which costs distribution a fraction of what opening the blob does.
func (c *Client) LinksBlob(ctx context.Context, repository string, blob ocispec.Descriptor) (bool, error) {
	return c.present(c.retry(ctx, func() error {
		_, err := c.call(ctx, request{method: http.MethodHead, repository: repository, endpoint: "blobs", name: blob.Digest.String()})
		return err
	}))
}

func (c *Client) present(err error) (bool, error) {
	if errors.Is(err, ErrNotFound) || c.longRetry && errors.Is(err, ErrForbidden) {
		return false, nil
	}
	return err == nil, err
}

func (c *Client) probe(ctx context.Context, lane lane, repository string, blob ocispec.Descriptor) error {
	header := http.Header{}
	if blob.Size > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-%[1]d", blob.Size-1))
	}
	emptyAnswers := 0
	return c.retry(ctx, func() error {
		resp, err := c.getBlob(ctx, lane, repository, blob, header)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		_, err = io.ReadFull(resp.Body, make([]byte, min(blob.Size, 1)))
		// With a stale cache the headers promise a byte that never comes. Once could be the network.
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			if emptyAnswers++; emptyAnswers > 1 {
				return Errorf(ErrNotFound, "not found in %s", c.location)
			}
			return io.ErrUnexpectedEOF
		}
		return err
	})
}

// getBlob may return the whole blob though header asks for a range.
func (c *Client) getBlob(ctx context.Context, lane lane, repository string, blob ocispec.Descriptor, header http.Header) (*http.Response, error) {
	r := request{method: http.MethodGet, repository: repository, endpoint: "blobs", name: blob.Digest.String(), lane: lane}
	if !c.refusesRanges.Load() {
		r.header = header
	}
	resp, err := c.send(ctx, r)
	// Some registries deny each blob that is absent, which would double the questions of a load.
	absent := lane == brief && statusOf(err) == http.StatusForbidden && c.servesRanges.Load()
	if r.header.Get("Range") != "" && refusesRequest(statusOf(err)) && !absent {
		r.header = nil
		if resp, err = c.send(ctx, r); err == nil && (resp.ContentLength < 0 || resp.ContentLength >= blob.Size) {
			c.refusesRanges.Store(!c.servesRanges.Load())
		}
	}
	switch {
	case statusOf(err) == http.StatusRequestedRangeNotSatisfiable:
		return nil, c.cutShort(blob)
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusPartialContent:
		c.servesRanges.Store(true)
	case resp.ContentLength >= 0 && resp.ContentLength < blob.Size:
		_ = resp.Body.Close()
		return nil, c.cutShort(blob)
	}
	return resp, nil
}

// refusesRequest is true for the answers with which a server or a proxy may turn down the form of a request.
func refusesRequest(status int) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotAcceptable,
		http.StatusRequestedRangeNotSatisfiable, http.StatusNotImplemented,
	}, status)
}

// cutShort does not advise an upload alone, as a registry keeps the copy that it has.
func (c *Client) cutShort(blob ocispec.Descriptor) error {
	return Errorf(oci.ErrCorrupt, "registry %s holds only a part of blob %s; delete that from its storage and load the bundle again", c.location.Host, blob.Digest)
}
