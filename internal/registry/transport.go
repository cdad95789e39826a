package registry

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// Concurrency is the number of requests that callers keep in flight.
const Concurrency = 32

// stallTimeout is long because a registry is silent while it commits a large blob.
const stallTimeout = 5 * time.Minute

// NewTransport returns an HTTP/1.1 transport that trusts ca as well as the system's roots.
// Over HTTP/2 all transfers would share one TCP connection.
func NewTransport(ca []byte, connectTimeout time.Duration) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(withoutBOM(ca)) {
			return nil, Errorf(ErrTLS, "the CA holds no certificate; give it in PEM form, starting with -----BEGIN CERTIFICATE-----")
		}
		config.RootCAs = roots
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn}, nil
		},
		TLSClientConfig:     config,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: Concurrency,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
		WriteBufferSize:     64 << 10,
	}, nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// watchedConn fails once nothing has moved in either direction for stallTimeout.
// A deadline for the whole request would cut off large blobs on slow links.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // On a closed connection the read fails too.
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}

var errWantsHTTPS = errors.New("plain HTTP sent to an HTTPS port")

// schemeCheck recognises what Go's server and nginx answer to plain HTTP on a TLS port.
type schemeCheck struct{ next http.RoundTripper }

func (s schemeCheck) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.next.RoundTrip(req)
	if err != nil || req.URL.Scheme != "http" || resp.StatusCode != http.StatusBadRequest {
		return resp, err
	}
	body := bufio.NewReader(resp.Body)
	if start, _ := body.Peek(512); bytes.Contains(start, []byte("HTTPS")) {
		return nil, errors.Join(errWantsHTTPS, resp.Body.Close())
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
	return resp, nil
}
