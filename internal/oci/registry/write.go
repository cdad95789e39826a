package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// TagManifest gives one more tag to a manifest that the repository is known to serve.
// The error matches ErrRefused if the registry rejects this write for good.
func (c *Client) TagManifest(ctx context.Context, repository, tag string, manifest oci.Blob) error {
	return c.explainRefusal(c.retry(ctx, func() error {
		_, err := c.call(ctx, request{
			method: http.MethodPut, repository: repository, endpoint: "manifests", name: tag,
			header: http.Header{"Content-Type": {manifest.MediaType}}, body: bytes.NewReader(manifest.Data),
		})
		return err
	}), tag)
}

// PushManifest is TagManifest for a manifest that may be new. It makes sure that the registry then serves it.
// With ErrWithheld, the tag is written.
func (c *Client) PushManifest(ctx context.Context, repository, tag string, manifest oci.Blob) error {
	if err := c.TagManifest(ctx, repository, tag, manifest); err != nil {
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
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("it was accepted, and then %w; if a prune has run meanwhile, load the bundle again", err)
	} else if err == nil && stored.Digest != manifest.Digest {
		return Errorf(ErrReplaced, "registry %s accepted %s but serves %s; it must store manifests unchanged", c.location.Host, manifest.Digest, stored.Digest)
	}
	return err
}

// immutability matches the words of Harbor, ECR, Nexus, Artifactory and their like.
var immutability = regexp.MustCompile(`(?i)immutab|redeploy|overwrit|already exists|allow updating|protected`)

func (c *Client) explainRefusal(err error, tag string) error {
	response, ok := errors.AsType[*errcode.ErrorResponse](err)
	if !ok || Transient(response.StatusCode) {
		return err
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusNotFound, status == http.StatusProxyAuthRequired:
		return err
	case len(response.Errors) > 0 && strings.HasSuffix(response.Errors[0].Code, "BLOB_UNKNOWN"):
		return Errorf(ErrRefused, "%w; if a prune or a garbage collection has run meanwhile, load the bundle again", err)
	case status == http.StatusConflict, immutability.MatchString(response.Errors.Error()):
		return Errorf(ErrRefused, "registry %s refused the tag %s (%s); tag immutability is the likely cause, so remove the tag or exempt it from that rule",
			c.location.Host, tag, describe(response))
	}
	return Errorf(ErrRefused, "%w", err)
}

// DeleteManifest removes a manifest with all its tags. One that is absent counts as removed.
func (c *Client) DeleteManifest(ctx context.Context, repository string, d digest.Digest) error {
	if err := d.Validate(); err != nil {
		return fmt.Errorf("delete manifest %.80q: %w", d, err)
	}
	err := c.retry(ctx, func() error {
		_, err := c.call(ctx, request{method: http.MethodDelete, repository: repository, endpoint: "manifests", name: d.String()})
		return err
	})
	response, answered := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case answered && response.StatusCode == http.StatusMethodNotAllowed && len(response.Errors) > 0 && response.Errors[0].Code == errcode.ErrorCodeDenied:
		return Errorf(ErrRefused, "registry %s protects that manifest (%s), as zot does while an index lists it", c.location.Host, describe(response))
	case answered && (response.StatusCode == http.StatusMethodNotAllowed || len(response.Errors) > 0 && response.Errors[0].Code == errcode.ErrorCodeUnsupported):
		return Errorf(ErrRefused, "registry %s has deletes turned off (%s); turn them on, in distribution with storage.delete.enabled", c.location.Host, describe(response))
	}
	return err
}
