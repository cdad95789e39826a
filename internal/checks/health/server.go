package health

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	apiServer = "The API server"
	maxReadyz = 64 << 10
)

// server is the API server's answer to /readyz.
type server struct {
	// err is why there is none.
	err  error
	code int
	body string
	// chain is known even if it does not verify.
	chain []*x509.Certificate
}

// askServer uses plain HTTP calls, as client-go would hide the certificates of the connection.
func askServer(ctx context.Context, config *rest.Config) server {
	response, err := getReadyz(ctx, config)
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return server{err: err, chain: refused.UnverifiedCertificates}
	} else if err != nil {
		return server{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReadyz))
	s := server{err: err, code: response.StatusCode, body: string(body)}
	if response.TLS != nil {
		s.chain = response.TLS.PeerCertificates
	}
	return s
}

func getReadyz(ctx context.Context, config *rest.Config) (*http.Response, error) {
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath("readyz").String(), nil)
	if err != nil {
		return nil, err
	}
	return connection.Do(request)
}

// shut is true if no other request would get through.
func (s server) shut() bool { return s.err != nil || s.code == http.StatusUnauthorized }

func (s server) judge() (found report.Findings) {
	switch {
	case s.err != nil:
		found.Add(ControlPlane, "APIServerUnreachable", apiServer, "it cannot be reached from here: "+s.err.Error(),
			"check the kubeconfig and the network, then kube-apiserver on the control planes")
	case s.code == http.StatusUnauthorized:
		found.Add(ControlPlane, v1.ReasonCredentialsRefused, apiServer, "it refuses the credentials", "log in again, or renew the kubeconfig")
	case s.code >= http.StatusInternalServerError:
		found.Add(ControlPlane, "APIServerNotReady", apiServer, readiness.WithDetail(fmt.Sprintf("its /readyz answers %d", s.code), s.failing()),
			"see the log of kube-apiserver, and: kubectl get --raw '/readyz?verbose'")
	case s.code != http.StatusOK:
		found.Unknown(ControlPlane, apiServer, fmt.Sprintf("its /readyz cannot be read from here: %d %s", s.code, http.StatusText(s.code)))
	}
	return found
}

// failing reads lines such as "[-]etcd failed: reason withheld".
func (s server) failing() string {
	var items []string
	for line := range strings.Lines(s.body) {
		if rest, failed := strings.CutPrefix(strings.TrimSpace(line), "[-]"); failed {
			item, _, _ := strings.Cut(rest, " ")
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return ""
	}
	return report.Names(items) + " failed"
}
