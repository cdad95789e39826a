package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
)

// Concurrency is the number of requests that a client keeps in flight unless told otherwise.
const Concurrency = 32

const (
	// stallTimeout is how long a connection may stay idle. A registry that is storing
	// a blob gets twice that, and once more for each 256 MiB.
	stallTimeout = time.Minute
	// maxOutage is how long a LongRetry client repeats a request that gets nowhere.
	maxOutage = 5 * time.Minute
)

// Options says where a registry is and how to reach it. A bundle.Registry converts to it.
type Options struct {
	Location  string
	PlainHTTP bool
	CA        []byte
	// ClientCert and ClientKey, in PEM form, are shown to a server that asks for a certificate.
	ClientCert, ClientKey []byte
	// Credentials is asked for the registry's own host only, and not again once it has answered.
	Credentials func(ctx context.Context, host string) (Credential, error)
	// Concurrency is the most requests in flight; 0 means 32. A blob download and a blob upload
	// may share one place, as one can be feeding the other.
	Concurrency int
	// OnRetry, if set, learns why a request will be repeated and how soon. It is called
	// concurrently. The cause is fit for a user.
	OnRetry func(cause error, wait time.Duration)
}

// Client reads and writes the repositories below one prefix. Its paths are relative to that prefix.
type Client struct {
	location Location
	// origin is the scheme and host that credentials are for.
	origin url.URL
	// namedHTTPS means that the location was written with https://, which rules out plain HTTP.
	namedHTTPS bool

	transport *http.Transport
	identity  *identity
	http      *auth.Client
	gate      *gate

	longRetry bool
	stall     time.Duration
	onRetry   func(error, time.Duration)
	// answered stays false for a mistyped address, which no retry would fix.
	answered atomic.Bool
	// loggedIn means that tokens are given for a login, which their server has therefore checked.
	loggedIn atomic.Bool
	// servesRanges and refusesRanges are both false until one is known.
	servesRanges, refusesRanges atomic.Bool

	bodies bodyLimit
	mounts mounts
}

// Trait changes how a client bears with a registry.
type Trait func(*Client)

// LongRetry suits long transfers: once the registry has answered, it may be away for a while.
// Other clients give up within seconds.
func LongRetry(c *Client) { c.longRetry = true }

// New makes a client. It sends nothing yet.
func New(o Options, traits ...Trait) (*Client, error) {
	location, err := ParseLocation(o.Location)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(o.Location, "http://") && !o.PlainHTTP {
		return nil, Errorf(ErrPlainHTTP, "registry %s is given with http://, but plain HTTP is not allowed for it", location.Host)
	}
	if o.Concurrency < 0 {
		return nil, fmt.Errorf("the concurrency is %d; give 1 or more", o.Concurrency)
	}
	c := &Client{
		location: location, namedHTTPS: strings.HasPrefix(o.Location, "https://"),
		gate:    newGate(cmp.Or(o.Concurrency, Concurrency)),
		onRetry: o.OnRetry, stall: stallTimeout,
	}
	c.bodies.whole = takesOnlyWhole(location.Host)
	for _, trait := range traits {
		trait(c)
	}
	c.origin = url.URL{Scheme: "https", Host: c.reference("").Host()}
	if o.PlainHTTP && !c.namedHTTPS {
		c.origin.Scheme = "http"
	}
	if err := c.setUpTransport(o); err != nil {
		return nil, err
	}
	c.http = &auth.Client{
		Client:     &http.Client{Transport: observer{c}, CheckRedirect: checkRedirect},
		Cache:      auth.NewCache(),
		Credential: c.credentials(o.Credentials),
	}
	c.http.SetUserAgent("shturval-updater/" + buildinfo.Version)
	return c, nil
}

// Location returns the registry and the prefix.
func (c *Client) Location() Location { return c.location }

// Close cancels the uploads that refused mounts opened and nothing used, and drops idle connections.
func (c *Client) Close() {
	c.cancelSessions(context.Background(), c.mounts.takeAll()...)
	c.transport.CloseIdleConnections()
}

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
	return !errors.Is(err, http.ErrSchemeMismatch) && !errors.As(err, new(tls.RecordHeaderError)) && (!failed || dial.Op != "dial")
}

func (c *Client) reference(repository string) registry.Reference {
	return registry.Reference{Registry: c.location.Host, Repository: path.Join(c.location.Prefix, repository)}
}
