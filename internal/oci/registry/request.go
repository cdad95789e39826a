package registry

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// request is a call to a repository that oras has no fitting method for.
type request struct {
	method, repository string
	// endpoint is "manifests" or "blobs", and name a tag or a digest. An upload has an address instead.
	endpoint, name string
	address        *url.URL

	header http.Header
	// body is content in memory, and part is content that is streamed.
	body io.Reader
	part *part
	lane lane
}

// send makes one attempt at a request. Any answer but a success is an error.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	req, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	resp, err := c.exchange(req, r.lane, r.part)
	if err != nil || resp.StatusCode < http.StatusMultipleChoices {
		return resp, err
	}
	defer func() { _ = resp.Body.Close() }()
	return nil, c.failure(resp)
}

// reply is an answer whose body does not matter.
type reply struct {
	status int
	header http.Header
	// from is the address that answered, after any redirects.
	from *url.URL
}

func (c *Client) call(ctx context.Context, r request) (reply, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return reply{}, err
	}
	_ = resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, resp.Request.URL}, nil
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	ref := c.reference(r.repository)
	ref.Reference = r.name
	if err := errors.Join(ref.ValidateRepository(), ref.ValidateReference()); err != nil {
		return nil, err
	}
	if r.address == nil {
		r.address = c.address(r.repository, r.endpoint+"/"+r.name)
	}
	// With the scope known beforehand, oras finds its token without asking for a challenge.
	ctx = auth.AppendRepositoryScope(ctx, ref, r.actions()...)
	req, err := http.NewRequestWithContext(ctx, r.method, r.address.String(), r.body)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, r.header)
	return req, nil
}

func (r request) actions() []string {
	switch {
	case r.method == http.MethodDelete && r.lane != uploads:
		return []string{auth.ActionDelete}
	case (r.method == http.MethodGet || r.method == http.MethodHead) && r.lane != uploads:
		// With the push scope, Quay would create the repository.
		return []string{auth.ActionPull}
	}
	return []string{auth.ActionPull, auth.ActionPush}
}

func (c *Client) address(repository, rest string) *url.URL {
	address := c.origin
	address.Path = "/v2/" + c.reference(repository).Repository + "/" + rest
	return &address
}

func (c *Client) failure(resp *http.Response) error {
	var answer struct {
		Errors errcode.Errors `json:"errors"`
	}
	_ = json.NewDecoder(resp.Body).Decode(&answer) // A proxy's page has a status and no more.
	from := &url.URL{Scheme: resp.Request.URL.Scheme, Host: resp.Request.URL.Host}
	response := &errcode.ErrorResponse{Method: resp.Request.Method, URL: from, StatusCode: resp.StatusCode, Errors: answer.Errors}
	if !c.owns(from) && resp.StatusCode == http.StatusUnauthorized {
		return Errorf(ErrUnauthorized, "registry %s points to %s, which asks for credentials (%s); they are sent to no other host, so check the addresses in the registry's configuration",
			c.location.Host, from, describe(response))
	}
	if resp.StatusCode == http.StatusUnauthorized && c.loggedIn.Load() && strings.HasPrefix(resp.Request.Header.Get("Authorization"), "Bearer ") {
		return kindError{errors.Join(response, ErrForbidden), c.explainResponse(response)}
	}
	return response
}
