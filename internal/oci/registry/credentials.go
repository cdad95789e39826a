package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

const maxRedirects = 10

// Credential is a login or a token. The zero value is anonymous access.
type Credential struct{ Username, Password, RefreshToken, AccessToken string }

// Logins adapts one of oras's sources of credentials to Options.
func Logins(lookUp auth.CredentialFunc) func(context.Context, string) (Credential, error) {
	return func(ctx context.Context, host string) (Credential, error) {
		found, err := lookUp(ctx, host)
		return Credential(found), err
	}
}

// credentials remembers the first answer of lookUp, which may run a binary or prompt for a
// passphrase. oras would ask again for every token.
func (c *Client) credentials(lookUp func(context.Context, string) (Credential, error)) auth.CredentialFunc {
	var (
		host  = c.origin.Host
		mu    sync.Mutex
		known *auth.Credential
	)
	return func(ctx context.Context, asker string) (auth.Credential, error) {
		if lookUp == nil || asker != host {
			return auth.EmptyCredential, nil
		}
		mu.Lock()
		defer mu.Unlock()
		if known == nil {
			credential, err := lookUp(ctx, host)
			if err != nil {
				return auth.EmptyCredential, Errorf(ErrUnauthorized, "get the credentials for registry %s: %w", host, err)
			}
			known = new(auth.Credential(credential))
			c.loggedIn.Store(credential.Password+credential.RefreshToken != "")
		}
		return *known, nil
	}
}

// owns reports whether an address is the registry's own: the same scheme, name and port.
func (c *Client) owns(address *url.URL) bool {
	usual := map[string]string{"http": "80", "https": "443"}[c.origin.Scheme]
	return address.Scheme == c.origin.Scheme && strings.EqualFold(address.Hostname(), c.origin.Hostname()) &&
		cmp.Or(address.Port(), usual) == cmp.Or(c.origin.Port(), usual)
}

// authorized sends a request with credentials if it is for the registry, and else without.
// oras drops them on a redirect to another origin, and answers no challenge from there.
func (c *Client) authorized(req *http.Request) (*http.Response, error) {
	if !c.owns(req.URL) {
		req.Header.Set("User-Agent", c.http.Header.Get("User-Agent"))
		return c.http.Client.Do(req)
	}
	req.Host = c.origin.Host // oras keeps tokens under this name, however a Location spells it.
	return c.http.Do(req)
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return Errorf(errMisdirected, "%s redirects more than %d times; check the proxy in front of it", via[0].URL.Host, maxRedirects)
	}
	req.Header.Del("Referer") // The query of the previous address can hold a signature.
	return nil
}

// identity is the client's certificate, if it has one, and whether a server has asked for it.
type identity struct {
	certificate tls.Certificate
	asked       atomic.Bool
}

func newIdentity(cert, key []byte) (*identity, error) {
	switch {
	case len(cert) == 0 && len(key) == 0:
		return &identity{}, nil
	case len(cert) == 0 || len(key) == 0:
		return nil, Errorf(ErrTLS, "a client certificate and its key go together; give both")
	}
	certificate, err := tls.X509KeyPair(safetext.WithoutBOM(cert), safetext.WithoutBOM(key))
	if err != nil {
		return nil, Errorf(ErrTLS, "read the client certificate: %w; give it and its unencrypted key in PEM form", err)
	}
	return &identity{certificate: certificate}, nil
}

func (i *identity) present(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	i.asked.Store(true)
	return &i.certificate, nil
}

func (i *identity) complaint() string {
	if len(i.certificate.Certificate) == 0 {
		return "asks for a client certificate, and none was given"
	}
	return "did not accept the client certificate"
}
