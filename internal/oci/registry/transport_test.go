package registry_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// The forward proxy is one for the process, as net/http reads the environment once. It looks no name
// up: it serves the plain ones itself and tunnels the others to loopback.
var plainHosts, tunnels sync.Map

func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(forward))
	address := "http://pat:right@" + proxy.Listener.Addr().String()
	for name, value := range map[string]string{"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": "", "no_proxy": ""} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	defer proxy.Close()
	m.Run()
}

func forward(w http.ResponseWriter, r *http.Request) {
	known := r.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte("pat:right"))
	if handler, found := plainHosts.Load(r.Host); known && found {
		handler.(http.Handler).ServeHTTP(w, r)
	} else if address, found := tunnels.Load(r.Host); known && found && r.Method == http.MethodConnect {
		tunnel(w, address.(string))
	} else {
		w.WriteHeader(http.StatusProxyAuthRequired)
	}
}

func tunnel(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	_, _ = io.Copy(server, client)
}

// serveTLS has httptest's certificate, which is good for 127.0.0.1, example.com and its subdomains.
func serveTLS(t *testing.T, handler http.Handler, config *tls.Config) (host string, ca []byte) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = config, quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestEveryCAOfJoinedFilesWithByteOrderMarksIsTrusted(t *testing.T) {
	t.Parallel()
	f, bom := newFront(t), []byte("\uFEFF")
	host, ca := serveTLS(t, f, nil)
	joined := slices.Concat(bom, must(loopback.NewCertificate())(t).CA, bom, ca)
	f.push(f.client(registry.Options{Location: host, CA: joined}), "app", newBlob(10))
}

func TestThroughAProxy(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	host, ca := serveTLS(t, f, nil)
	plainHosts.Store("registry.test", f)
	tunnels.Store("registry.example.com:443", host)
	f.push(f.client(registry.Options{Location: "registry.test", PlainHTTP: true}), "app", newBlob(1000))
	f.push(f.client(registry.Options{Location: "registry.example.com", CA: ca}), "app", newBlob(2000))
	for _, plain := range []bool{true, false} {
		_, err := f.client(registry.Options{Location: "closed.test", PlainHTTP: plain}).Tags(t.Context(), "app")
		wantError(t, err, nil, "the proxy for registry closed.test answered 407")
	}
}

func TestASubdomainAndPlainHTTPAreOtherHosts(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	blob := f.seed(10)
	host, ca := serveTLS(t, f, nil)
	tunnels.Store("example.com:443", host)
	tunnels.Store("storage.example.com:443", host)
	plainHosts.Store("example.com", f)
	c := f.client(registry.Options{Location: "example.com", CA: ca, Credentials: registry.Logins(auth.StaticCredential("example.com", ann))})
	var seen record
	for _, other := range []string{"https://storage.example.com", "http://example.com"} {
		f.play(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch sent := r.Header.Get("Authorization"); {
			case r.TLS == nil || strings.HasPrefix(r.Host, "storage."):
				seen.add("credentials=" + sent + ".")
				next.ServeHTTP(w, r)
			case sent == "":
				answer(401, "", "Www-Authenticate", `Basic realm="test"`)(w, r, next)
			default:
				answer(307, "", "Location", other+r.URL.Path)(w, r, next)
			}
		})
		wantBlob(t, c, blob, 0)
	}
	seen.want(t, "credentials=.", 2)
	f.play(answer(202, "", "Location", "http://example.com/upload?secret=1"))
	wantError(t, c.PushBlob(t.Context(), "app", blob.Descriptor, blob.Content), nil, "X-Forwarded-Proto")
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	good, stranger := must(loopback.NewCertificate())(t), must(loopback.NewCertificate())(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(good.CA)
	verify := func(state tls.ConnectionState) error {
		_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots})
		return err
	}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		host, ca := serveTLS(t, f, &tls.Config{ClientAuth: tls.RequireAnyClientCert, VerifyConnection: verify, MaxVersion: version})
		with := func(own loopback.Certificate) *registry.Client {
			return f.client(registry.Options{Location: host, CA: ca, ClientCert: own.Cert, ClientKey: own.Key})
		}
		f.push(with(good), "app", newBlob(int(version)))
		_, err := with(loopback.Certificate{}).Tags(t.Context(), "app")
		wantError(t, err, nil, "asks for a client certificate")
		_, err = with(stranger).Tags(t.Context(), "app")
		wantError(t, err, nil, "did not accept the client certificate")
	}
	_, err := registry.New(registry.Options{Location: f.host, ClientCert: good.Cert})
	wantError(t, err, registry.ErrTLS, "give both")
	_, err = registry.New(registry.Options{Location: f.host, ClientCert: good.Cert, ClientKey: stranger.Key})
	wantError(t, err, registry.ErrTLS, "does not match")
}
