package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/shturval-updater/shturval-updater/internal/buildinfo"
)

const maxPages = 1000

// Options says where a registry is and how to reach it.
type Options struct {
	Location    string
	PlainHTTP   bool
	CA          []byte
	Credentials auth.CredentialFunc
	// Patient suits long transfers: once the registry has answered, it may be away for a while.
	// Other clients give up within seconds.
	Patient bool
}

// Client reads and writes the repositories below one prefix. Its paths are relative to that prefix.
type Client struct {
	location  Location
	plainHTTP bool
	// namedHTTPS means that the location was written with https://, which rules out plain HTTP.
	namedHTTPS bool
	transport  *http.Transport
	http       *auth.Client
	patience   patience
}

// New makes a client. It sends nothing yet.
func New(o Options) (*Client, error) {
	location, err := ParseLocation(o.Location)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(o.Location, "http://") && !o.PlainHTTP {
		return nil, Errorf(ErrPlainHTTP, "registry %s is given with http://, but plain HTTP is not allowed for it", location.Host)
	}
	namedHTTPS := strings.HasPrefix(o.Location, "https://")
	c := &Client{location: location, plainHTTP: o.PlainHTTP && !namedHTTPS, namedHTTPS: namedHTTPS}
	c.patience.patient = o.Patient
	if c.transport, err = NewTransport(o.CA, c.patience.connectTimeout()); err != nil {
		return nil, err
	}
	c.http = &auth.Client{Client: &http.Client{Transport: schemeCheck{c.transport}}, Cache: auth.NewCache(), Credential: o.Credentials}
	c.http.SetUserAgent("shturval-updater/" + buildinfo.Version)
	return c, nil
}

// Location returns the registry and the prefix.
func (c *Client) Location() Location { return c.location }

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// SpeaksTLS reports whether a registry may be using TLS, trusted or not. It is false only for one that
// answers in plain HTTP or takes no connection on its HTTPS port.
func SpeaksTLS(ctx context.Context, l Location) bool {
	c, err := New(Options{Location: l.Host})
	if err != nil {
		return true
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.reference("").Host()+"/v2/", nil)
	if err != nil {
		return true
	}
	resp, err := c.http.Client.Do(req)
	if err == nil {
		_ = resp.Body.Close()
		return true
	}
	// Without a port in the location, plain HTTP is on another one, and a firewall may silently drop 443.
	dial, failed := errors.AsType[*net.OpError](err)
	return !errors.Is(err, http.ErrSchemeMismatch) && (!failed || dial.Op != "dial")
}

func (c *Client) reference(repository string) registry.Reference {
	return registry.Reference{Registry: c.location.Host, Repository: path.Join(c.location.Prefix, repository)}
}

func (c *Client) repository(repository string) *remote.Repository {
	return &remote.Repository{
		Client: c.http, Reference: c.reference(repository), PlainHTTP: c.plainHTTP,
		TagListMaxPages: maxPages, ReferrerListMaxPages: maxPages,
	}
}

// send makes a request to a repository's "manifests" or "blobs" endpoint, for what oras has no call for.
// Any answer but a success is an error.
func (c *Client) send(ctx context.Context, method, repository, endpoint, name string, header http.Header, body io.Reader) (*http.Response, error) {
	ref := c.reference(repository)
	ref.Reference = name
	if err := errors.Join(ref.ValidateRepository(), ref.ValidateReference()); err != nil {
		return nil, err
	}
	ctx = auth.AppendRepositoryScope(ctx, ref, auth.ActionPull)
	if method == http.MethodPut {
		ctx = auth.AppendRepositoryScope(ctx, ref, auth.ActionPush)
	}
	scheme := "https"
	if c.plainHTTP {
		scheme = "http"
	}
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s://%s/v2/%s/%s/%s", scheme, ref.Host(), ref.Repository, endpoint, name), body)
	if err != nil {
		return nil, err
	}
	req.Header = header
	resp, err := c.http.Do(req)
	if err != nil || resp.StatusCode < http.StatusMultipleChoices {
		return resp, err
	}
	defer func() { _ = resp.Body.Close() }()
	var answer struct {
		Errors errcode.Errors `json:"errors"`
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 8<<10)).Decode(&answer) // A proxy's page has a status and no more.
	return nil, &errcode.ErrorResponse{Method: method, URL: req.URL, StatusCode: resp.StatusCode, Errors: answer.Errors}
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}
