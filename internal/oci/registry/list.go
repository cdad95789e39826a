package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
)

// The limits on what a registry may list.
const (
	maxTags      = 100_000
	maxReferrers = 1000
	maxPages     = 1000
	maxPageSize  = 16 << 20
)

// Tags lists a repository's tags. One that does not exist has none.
func (c *Client) Tags(ctx context.Context, repository string) ([]string, error) {
	var tags []string
	err := c.repository(repository).Tags(ctx, "", func(page []string) error {
		if tags = append(tags, page...); len(tags) > maxTags {
			return Errorf(errLimit, "%s is over the limit of %d tags; remove those that are not needed", c.reference(repository), maxTags)
		}
		return nil
	})
	return listed(c, tags, err)
}

// Untagged reports whether a repository is known to have no tags, with one small request.
func (c *Client) Untagged(ctx context.Context, repository string) bool {
	r := c.repository(repository)
	r.Client, r.TagListPageSize = pager{c, true}, 1
	err := r.Tags(ctx, "", func(page []string) error {
		if len(page) > 0 {
			return io.EOF
		}
		return nil
	})
	return err == nil || errors.Is(c.explain(err), ErrNotFound)
}

// Referrers lists the manifests whose subject is d, through the referrers API or its fallback tag.
func (c *Client) Referrers(ctx context.Context, repository string, d digest.Digest) ([]ocispec.Descriptor, error) {
	var referrers []ocispec.Descriptor
	err := c.repository(repository).Referrers(ctx, ocispec.Descriptor{Digest: d}, "", func(page []ocispec.Descriptor) error {
		if referrers = append(referrers, page...); len(referrers) > maxReferrers {
			return Errorf(errLimit, "%s@%s is over the limit of %d referrers; remove those that are not needed", c.reference(repository), d, maxReferrers)
		}
		return nil
	})
	return listed(c, referrers, err)
}

func listed[T string | ocispec.Descriptor](c *Client, items []T, err error) ([]T, error) {
	switch err = c.explain(err); {
	case err == nil:
		return items, nil
	case errors.Is(err, ErrNotFound):
		return nil, nil
	case errors.Is(err, errdef.ErrTooManyPages):
		return nil, fmt.Errorf("a list from registry %s is over the limit of %d pages", c.location.Host, maxPages)
	}
	return nil, err
}

func (c *Client) repository(repository string) *remote.Repository {
	return &remote.Repository{
		Client: pager{Client: c}, Reference: c.reference(repository), PlainHTTP: c.origin.Scheme == "http",
		TagListMaxPages: maxPages, ReferrerListMaxPages: maxPages, MaxMetadataBytes: maxPageSize,
	}
}

// pager fetches whole pages for oras, so that a failure repeats one page and not the list.
// No digest guards a list, and a tag that is misread could have a release passed over. So it reads each page twice.
type pager struct {
	*Client
	// once is for a list of which only the length matters.
	once bool
}

func (p pager) Do(req *http.Request) (page *http.Response, err error) {
	err = p.readSurely(req.Context(), func() (got, promised digest.Digest, err error) {
		resp, err := p.exchange(req, brief, nil)
		if err != nil {
			return "", "", err
		}
		defer func(body io.Closer) { _ = body.Close() }(resp.Body)
		if resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode != http.StatusNotFound {
			return "", "", p.failure(resp)
		}
		data, err := io.ReadAll(io.LimitReader(resp.Body, maxPageSize+1))
		if len(data) > maxPageSize {
			return "", "", Errorf(errLimit, "a page of a list from registry %s is over the limit of %d MiB", p.location.Host, maxPageSize>>20)
		}
		if page, resp.Body = resp, io.NopCloser(bytes.NewReader(data)); p.once || resp.StatusCode == http.StatusNotFound {
			return "", "", err
		}
		return digest.FromBytes(data), digest.Digest(resp.Header.Get(digestHeader)), err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}
