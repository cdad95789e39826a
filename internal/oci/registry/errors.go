package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// The kinds of failure, for errors.Is.
var (
	ErrUnreachable  = errors.New("registry unreachable")
	ErrTLS          = errors.New("no trusted TLS connection")
	ErrUnauthorized = errors.New("credentials refused")
	ErrNotFound     = errors.New("not found")
	// ErrForbidden is the ErrUnauthorized of a login that was accepted. Artifactory and Quay also give it for what does not exist.
	ErrForbidden = errors.New("forbidden")
	// ErrWithheld means that a manifest exists, and that a policy of the registry keeps it from everyone.
	ErrWithheld = errors.New("withheld by a policy")
	// ErrReplaced means that a tag that was just written holds another manifest.
	ErrReplaced = errors.New("tag replaced")
	// ErrRefused means that the registry will not take a manifest under that tag, however often it is asked.
	ErrRefused = errors.New("write refused")
)

// ErrPlainHTTP is the ErrTLS that allowing plain HTTP would fix.
var ErrPlainHTTP = errors.Join(ErrTLS, http.ErrSchemeMismatch)

// ErrClientCert is the ErrTLS that a client certificate, or another one, would fix.
var ErrClientCert = errors.Join(ErrTLS, errWantsCertificate)

// PolicyRemedy is what helps against ErrWithheld.
const PolicyRemedy = "nodes are refused too, so change the project's policy on unsigned, unscanned and vulnerable images"

var (
	errWantsHTTPS       = errors.New("plain HTTP sent to an HTTPS port")
	errWantsCertificate = errors.New("no valid certificate was sent")
	errProxy            = errors.New("refused by the proxy")
	errMisdirected      = errors.New("sent to an unusable address")
	errLimit            = errors.New("over a limit")
)

// kindError has a kind without repeating it in the message.
type kindError struct{ kind, message error }

func (e kindError) Error() string   { return e.message.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.message} }

// Errorf is fmt.Errorf with a result that also matches kind.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}

// explain gives a failed request its kind. The messages leave out the queries of URLs, which can hold tokens.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[kindError](err); ok {
		return own
	}
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return kindError{response, c.explainResponse(response)}
	}
	request, sent := errors.AsType[*url.Error](err)
	if sent {
		err = request.Err
	}
	err = withoutQueries(err)
	if tlsErr := c.explainTLS(err); tlsErr != nil {
		return tlsErr
	}
	host := c.location.Host
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, errdef.ErrNotFound):
		return Errorf(ErrNotFound, "not found in %s", c.location)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return Errorf(ErrUnauthorized, "registry %s asks for credentials, and there are none for it", host)
	case errors.As(err, new(stallError)):
		return Errorf(ErrUnreachable, "the connection to registry %s stalled: %w", host, err)
	case !sent && !brokeOff(err):
		return err
	case c.identity.asked.Load() && !c.answered.Load():
		// In TLS 1.3 the reset that follows a refusal can overtake the alert that explains it.
		return Errorf(ErrUnreachable, "registry %s hung up (%w); it %s", host, err, c.identity.complaint())
	}
	return Errorf(ErrUnreachable, "registry %s is unreachable: %w", host, err)
}

func (c *Client) explainTLS(err error) error {
	host := c.location.Host
	switch {
	case errors.Is(err, http.ErrSchemeMismatch) && c.namedHTTPS:
		return Errorf(ErrTLS, "registry %s is given with https://, but answers in plain HTTP; check the port, or leave out https://", host)
	case errors.Is(err, http.ErrSchemeMismatch):
		return Errorf(ErrPlainHTTP, "registry %s answers in plain HTTP, which is not allowed for it", host)
	case errors.Is(err, errWantsHTTPS):
		return Errorf(ErrTLS, "registry %s speaks HTTPS; turn plain HTTP off", host)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return Errorf(ErrTLS, "the certificate of registry %s is not trusted: %w", host, err)
	case errors.Is(err, errWantsCertificate), isAlert(err) && c.identity.asked.Load() && !c.answered.Load():
		return Errorf(ErrClientCert, "registry %s %s (%w)", host, c.identity.complaint(), err)
	case isAlert(err) && c.answered.Load():
		return nil // The handshake has worked before, so this is damage on the way or a restart.
	case errors.As(err, new(tls.RecordHeaderError)), isAlert(err):
		return Errorf(ErrTLS, "the TLS handshake with registry %s failed: %w", host, err)
	}
	return nil
}

func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func brokeOff(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded)
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

var query = regexp.MustCompile(`\?[^\s"]+`)

// withoutQueries is for the errors of oras and net/http, which quote whole URLs.
func withoutQueries(err error) error {
	if !query.MatchString(err.Error()) {
		return err
	}
	return kindError{err, errors.New(query.ReplaceAllString(err.Error(), ""))}
}

func (c *Client) explainResponse(response *errcode.ErrorResponse) error {
	host, status, answer := c.location.Host, response.StatusCode, describe(response)
	switch {
	case status == http.StatusUnauthorized:
		return Errorf(ErrUnauthorized, "registry %s refused access (%s); check the credentials and their permissions", host, answer)
	case status == http.StatusForbidden:
		return Errorf(errors.Join(ErrUnauthorized, ErrForbidden), "registry %s refused access (%s); check the credentials and their permissions", host, answer)
	case status == http.StatusProxyAuthRequired:
		return c.explainProxy(status)
	case status == http.StatusNotFound:
		return Errorf(ErrNotFound, "not found in %s (%s)", c.location, answer)
	case status == http.StatusPreconditionFailed && response.Method == http.MethodGet:
		return Errorf(ErrWithheld, "registry %s withholds a manifest (%s); %s", host, answer, PolicyRemedy)
	case status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("registry %s answered %s; raise the limit on request bodies, there or in its proxy", host, answer)
	case Transient(status):
		return Errorf(ErrUnreachable, "registry %s is unavailable (%s)", host, answer)
	}
	return fmt.Errorf("registry %s answered %s", host, answer)
}

func (c *Client) explainProxy(status int) error {
	answer := fmt.Sprintf("the proxy for registry %s answered %d %s", c.location.Host, status, http.StatusText(status))
	switch {
	case status == http.StatusProxyAuthRequired:
		return Errorf(errProxy, "%s; give its credentials in HTTPS_PROXY or HTTP_PROXY, as in http://user:password@proxy:3128", answer)
	case Transient(status):
		return Errorf(ErrUnreachable, "%s", answer)
	}
	return Errorf(errProxy, "%s; allow the registry there, or list it in NO_PROXY", answer)
}

// Transient reports whether the same request may succeed later. A full disk stays full.
func Transient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage
}

// describe prefers the registry's own words to the status's name. Its code and detail mostly repeat them.
func describe(response *errcode.ErrorResponse) string {
	words := http.StatusText(response.StatusCode)
	if len(response.Errors) > 0 {
		words = cmp.Or(response.Errors[0].Message, response.Errors[0].Code, words)
		if diskFull.MatchString(fmt.Sprint(response.Errors[0].Detail)) {
			words = "its disk is full"
		}
	}
	words = strings.Join(strings.FieldsFunc(query.ReplaceAllString(words, ""), unicode.IsControl), " ")
	return fmt.Sprintf("%d %.300s", response.StatusCode, words)
}

// diskFull matches the detail of what distribution calls an unknown error: ENOSPC, in words or as its number.
var diskFull = regexp.MustCompile(`no space left|\bErr:28\b`)

// statusOf returns the HTTP status behind an error, or 0.
func statusOf(err error) int {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return response.StatusCode
	}
	return 0
}
