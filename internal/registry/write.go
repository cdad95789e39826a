package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// PushBlob uploads a blob. It reads the content anew for each attempt.
func (c *Client) PushBlob(ctx context.Context, repository string, blob ocispec.Descriptor, content oci.Content) error {
	var sourceErr error
	renewed := false
	err := c.retry(ctx, func() error {
		var pushErr error
		sourceErr = content(ctx, func(r io.Reader) error {
			source := &sourceReader{reader: r}
			pushErr = c.repository(repository).Blobs().Push(ctx, blob, source)
			// A token can expire during a long upload, and the next attempt gets a new one.
			if pushErr != nil && source.drained() && !renewed && !errors.Is(c.explain(pushErr), ErrUnreachable) {
				renewed = true
				pushErr = Errorf(ErrUnreachable, "%w", c.explain(pushErr))
			}
			return source.failure()
		})
		if sourceErr != nil {
			pushErr = nil // The registry is not to blame, and the source has had its own retries.
		}
		return pushErr
	})
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("upload to %s: %w; check the address, and create the project or repository if the registry needs that", repository, err)
	} else if err != nil {
		return fmt.Errorf("upload %s to %s: %w", blob.Digest, repository, err)
	}
	return sourceErr
}

var errMountRefused = errors.New("mount refused")

// MountBlob asks the registry to link a blob that another of its repositories holds, and reports
// whether it did. Registries refuse in many ways, and all of them mean that the blob must be uploaded.
func (c *Client) MountBlob(ctx context.Context, repository, from string, blob ocispec.Descriptor) bool {
	return c.retry(ctx, func() error {
		return c.repository(repository).Mount(ctx, blob, c.reference(from).Repository, func() (io.ReadCloser, error) {
			return nil, errMountRefused
		})
	}) == nil
}

// PushManifest stores a manifest or an index under a tag, and makes sure that the registry serves it.
func (c *Client) PushManifest(ctx context.Context, repository, tag string, manifest oci.Blob) error {
	err := c.retry(ctx, func() error {
		header := http.Header{"Content-Type": {manifest.MediaType}}
		resp, err := c.send(ctx, http.MethodPut, repository, "manifests", tag, header, bytes.NewReader(manifest.Data))
		if err != nil {
			return err
		}
		return resp.Body.Close()
	})
	if err != nil {
		return err
	}
	stored, err := c.Manifest(ctx, repository, tag)
	if errors.Is(err, ErrNotFound) {
		// distribution does not write a manifest that its cache wrongly lists as stored. An upload does.
		if err := c.PushBlob(ctx, repository, manifest.Descriptor, manifest.Content); err != nil {
			return err
		}
		stored, err = c.Manifest(ctx, repository, tag)
	}
	if err == nil && stored.Digest != manifest.Digest {
		return fmt.Errorf("registry %s accepted %s but serves %s; it must store manifests unchanged", c.location.Host, manifest.Digest, stored.Digest)
	}
	return err
}
