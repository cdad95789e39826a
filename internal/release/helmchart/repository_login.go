package helmchart

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// Login is an entry of Helm's repositories.yaml.
type Login repo.Entry

// FindLogin returns what Helm's file, which need not exist, has for a repository. A login in the URL comes first.
func FindLogin(file string, repository *url.URL) (Login, error) {
	saved, err := repo.LoadFile(file)
	if unread, is := errors.AsType[*fs.PathError](err); is && !errors.Is(err, fs.ErrNotExist) {
		return Login{}, fmt.Errorf("read Helm's repositories: %w", unread)
	} else if err != nil && !is {
		// The parser's message can quote a password.
		return Login{}, fmt.Errorf("%s is not a list of Helm repositories; check it with helm repo list", file)
	}
	login := Login{URL: repository.String()}
	for _, entry := range slices.DeleteFunc(saved.Repositories, func(e *repo.Entry) bool { return e == nil }) {
		// One repository may have been added under several names, and with a login under only one.
		if u, err := url.Parse(entry.URL); err == nil && sameOrigin(u, repository) && strings.Trim(u.Path, "/") == strings.Trim(repository.Path, "/") && login.Username == "" {
			login = Login(*entry).with(u.User)
		}
	}
	return login.with(repository.User), nil
}

func (l Login) with(user *url.Userinfo) Login {
	if user != nil {
		l.Username = user.Username()
		l.Password, _ = user.Password()
	}
	return l
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && cmp.Or(a.Port(), "443") == cmp.Or(b.Port(), "443")
}

// Trusted adds the repository's CA to other PEM certificates.
func (l Login) Trusted(others []byte) ([]byte, error) {
	if l.CAFile == "" {
		return others, nil
	}
	own, err := safetext.ReadText(l.CAFile)
	if err != nil {
		return nil, fmt.Errorf("the caFile in Helm's repositories: %w", err)
	}
	return slices.Concat(own, []byte("\n"), others), nil
}

// Transport presents the login to the repository's own host and port, and to no other, wherever an index or a
// redirect may lead. Closing the idle connections of base does not reach those to that host, so none are kept.
func (l Login) Transport(base *http.Transport) (http.RoundTripper, error) {
	origin, err := url.Parse(l.URL)
	if err != nil {
		return nil, errors.New("the repository's URL is not valid")
	}
	own := base.Clone()
	own.DisableKeepAlives = true
	if l.CertFile != "" {
		certificate, err := safetext.LoadKeyPair(l.CertFile, l.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the certFile and keyFile in Helm's repositories: %w", err)
		}
		own.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	return loginTransport{login: l, origin: origin, own: own, others: base}, nil
}

type loginTransport struct {
	login       Login
	origin      *url.URL
	own, others http.RoundTripper
}

func (t loginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !sameOrigin(req.URL, t.origin) {
		return t.others.RoundTrip(req)
	}
	if t.login.Username != "" || t.login.Password != "" {
		req = req.Clone(req.Context())
		req.SetBasicAuth(t.login.Username, t.login.Password)
	}
	return t.own.RoundTrip(req)
}
