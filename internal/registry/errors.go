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
)

// ErrPlainHTTP is the ErrTLS that allowing plain HTTP would mend.
var ErrPlainHTTP = errors.Join(ErrTLS, http.ErrSchemeMismatch)

// kindError has a kind without repeating it in the message.
type kindError struct{ kind, message error }

func (e kindError) Error() string   { return e.message.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.message} }

// Errorf is fmt.Errorf with a result that also matches kind.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}

// explain gives a failed request its kind. The messages leave out URLs, whose queries can hold tokens.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[kindError](err); ok {
		return own
	}
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return c.explainResponse(response)
	}
	request, sent := errors.AsType[*url.Error](err)
	if sent {
		err = request.Err
	}
	host := c.location.Host
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, errdef.ErrNotFound):
		return Errorf(ErrNotFound, "not found in %s", c.location)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return Errorf(ErrUnauthorized, "registry %s asks for credentials, and there are none for it", host)
	case errors.Is(err, http.ErrSchemeMismatch) && c.namedHTTPS:
		return Errorf(ErrTLS, "registry %s is given with https://, but answers in plain HTTP; check the port, or leave out https://", host)
	case errors.Is(err, http.ErrSchemeMismatch):
		return Errorf(ErrPlainHTTP, "registry %s answers in plain HTTP, which is not allowed for it", host)
	case errors.Is(err, errWantsHTTPS):
		return Errorf(ErrTLS, "registry %s speaks HTTPS; turn plain HTTP off", host)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return Errorf(ErrTLS, "the certificate of registry %s is not trusted: %w", host, err)
	case errors.As(err, new(tls.RecordHeaderError)), isAlert(err):
		return Errorf(ErrTLS, "the TLS handshake with registry %s failed: %w", host, err)
	case sent, errors.Is(err, io.ErrUnexpectedEOF), errors.As(err, new(*net.OpError)), errors.Is(err, context.DeadlineExceeded):
		return Errorf(ErrUnreachable, "registry %s is unreachable: %w", host, err)
	}
	return err
}

func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func (c *Client) explainResponse(response *errcode.ErrorResponse) error {
	host, status := c.location.Host, response.StatusCode
	// The registry's own words say more than the status's name. Its code and detail mostly repeat them.
	words := http.StatusText(status)
	if len(response.Errors) > 0 {
		words = cmp.Or(response.Errors[0].Message, response.Errors[0].Code, words)
	}
	answer := fmt.Sprintf("%d %.300s", status, words)
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return Errorf(ErrUnauthorized, "registry %s refused access (%s); check the credentials and their rights", host, answer)
	case status == http.StatusNotFound:
		return Errorf(ErrNotFound, "not found in %s (%s)", c.location, answer)
	case status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("registry %s answered %s; raise the limit on request bodies, there or in its proxy, as a layer is sent in one request", host, answer)
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return Errorf(ErrUnreachable, "registry %s is unavailable (%s)", host, answer)
	}
	return fmt.Errorf("registry %s answered %s", host, answer)
}
