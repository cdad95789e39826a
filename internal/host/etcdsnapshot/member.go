package etcdsnapshot

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Member is one etcd server, and the files on the host that let a client in.
type Member struct {
	URL           string
	CA, Cert, Key string
}

// LocalMember finds a control plane's own etcd in its folder of static pod manifests. It borrows the
// API server's certificate, which is the one that is known to work.
func LocalMember(manifests string) (Member, error) {
	etcd, err := readStaticPod(filepath.Join(manifests, "etcd.yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		return Member{}, fmt.Errorf("the node runs no etcd of its own: %w; with an external etcd, back it up yourself and waive the check %s", err, v1.CheckEtcdSnapshot)
	} else if err != nil {
		return Member{}, err
	}
	api, err := readStaticPod(filepath.Join(manifests, "kube-apiserver.yaml"))
	if err != nil {
		return Member{}, err
	}
	m := Member{URL: localURL(etcd, api), CA: api.hostFile("etcd-cafile"), Cert: api.hostFile("etcd-certfile"), Key: api.hostFile("etcd-keyfile")}
	if m.URL == "" {
		return Member{}, fmt.Errorf("etcd.yaml in %s has no --advertise-client-urls, so etcd's address is not known", manifests)
	}
	return m, nil
}

// localURL prefers an address that the API server uses, as etcd's certificate is sure to name that.
func localURL(etcd, api staticPod) string {
	own := slices.Concat(etcd.list("advertise-client-urls"), etcd.list("listen-client-urls"))
	for _, server := range api.list("etcd-servers") {
		if slices.Contains(own, server) {
			return server
		}
	}
	first, _, _ := strings.Cut(etcd.flag("advertise-client-urls"), ",")
	return first
}

func (m Member) connect() (*grpc.ClientConn, error) {
	address, err := url.Parse(m.URL)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if address.Scheme != "http" {
		if transport, err = m.credentials(); err != nil {
			return nil, err
		}
	}
	return grpc.NewClient("passthrough:///"+address.Host, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
}

func (m Member) credentials() (credentials.TransportCredentials, error) {
	identity, err := tls.LoadX509KeyPair(m.Cert, m.Key)
	if err != nil {
		return nil, fmt.Errorf("read the API server's --etcd-certfile and --etcd-keyfile: %w", err)
	}
	ca, err := os.ReadFile(m.CA)
	if err != nil {
		return nil, fmt.Errorf("read the API server's --etcd-cafile: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%s holds no certificate", m.CA)
	}
	return credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{identity}, RootCAs: roots}), nil
}
