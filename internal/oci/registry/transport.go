package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// NewTransport returns an HTTP/1.1 transport for servers other than registries. It trusts ca as well
// as the system's roots, and gives up on a connection that stays silent for five minutes.
func NewTransport(ca []byte, connectTimeout time.Duration) (*http.Transport, error) {
	transport, err := newTransport(ca, connectTimeout)
	if err != nil {
		return nil, err
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
	return transport, nil
}

// newTransport stays with HTTP/1.1, as over HTTP/2 all transfers would share one TCP connection.
func newTransport(ca []byte, handshakeTimeout time.Duration) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(safetext.WithoutBOM(ca)) {
			return nil, Errorf(ErrTLS, "the CA holds no certificate; give it in PEM form, starting with -----BEGIN CERTIFICATE-----")
		}
		config.RootCAs = roots
	}
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   handshakeTimeout,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   Concurrency,
		IdleConnTimeout:       time.Minute,
		DisableCompression:    true,
	}, nil
}

const (
	quickConnect     = 4 * time.Second
	longRetryConnect = 20 * time.Second
)

func (c *Client) setUpTransport(o Options) (err error) {
	handshakeTimeout := quickConnect
	if c.longRetry {
		handshakeTimeout = longRetryConnect
	}
	if c.transport, err = newTransport(o.CA, handshakeTimeout); err != nil {
		return err
	}
	if c.identity, err = newIdentity(o.ClientCert, o.ClientKey); err != nil {
		return err
	}
	c.transport.TLSClientConfig.GetClientCertificate = c.identity.present
	c.transport.MaxIdleConnsPerHost = 2 * c.gate.most
	c.transport.DialContext = c.dial
	c.transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		if resp.StatusCode == http.StatusOK {
			return nil
		}
		return c.explainProxy(resp.StatusCode)
	}
	return nil
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: quickConnect}
	if c.longRetry && c.answered.Load() {
		dialer.Timeout = longRetryConnect
	} else if c.longRetry {
		dialer.Timeout = 2 * quickConnect // Enough for a resolver to fall back to its second server.
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return bulkConn{conn}, nil
}

type copyBuffer [128 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// bulkConn sends request bodies through a pooled buffer four times the size of the one that
// net/http would allocate for each of them.
type bulkConn struct{ net.Conn }

func (c bulkConn) ReadFrom(r io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buffer[:])
}

const silenceTimeout = 5 * time.Minute

// watchedConn fails once nothing has moved in either direction for silenceTimeout.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silenceTimeout)) // On a closed connection the read fails too.
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silenceTimeout))
	return c.Conn.Write(p)
}

// observer sees every answer, also the challenges, tokens and redirects that oras and net/http handle.
type observer struct{ *Client }

func (o observer) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := o.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		if err := tlsComplaint(req, resp.StatusCode, keepSmall(resp)); err != nil {
			return nil, err
		}
	}
	var pause time.Duration
	if Transient(resp.StatusCode) {
		pause = o.pauseAsked(resp)
		o.gate.pause(pause)
	}
	// A bare 5xx may be a proxy's word for an address that does not exist.
	if resp.StatusCode < http.StatusInternalServerError || pause > 0 {
		o.answered.Store(true)
	}
	return resp, nil
}

// keepSmall moves a body into memory. oras closes a challenge unread, which would cost the connection.
func keepSmall(resp *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, smallBody)) // The status counts even if the rest is lost.
	_ = resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// tlsComplaint recognises the TLS failures that Go's server and nginx report as a page.
func tlsComplaint(req *http.Request, status int, page []byte) error {
	start := page[:min(len(page), 512)]
	switch {
	case status != http.StatusBadRequest:
		return nil
	case req.URL.Scheme == "http" && bytes.Contains(start, []byte("HTTPS")):
		return errWantsHTTPS
	case req.URL.Scheme == "https" && bytes.Contains(start, []byte("SSL certificate")):
		return errWantsCertificate
	}
	return nil
}
