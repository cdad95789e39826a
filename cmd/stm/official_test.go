package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// serveAsProxy returns the URL of a proxy that leads every connection to the handler, which it certifies as host.
func (h mirrorHost) serveAsProxy(host string, handler http.Handler) string {
	certificate, err := loopback.NewCertificate(host)
	h.check(err)
	h.check(os.WriteFile(filepath.Join(h.dir, "site.pem"), certificate.CA, 0o600))
	pair, err := tls.X509KeyPair(certificate.Cert, certificate.Key)
	h.check(err)
	site := httptest.NewUnstartedServer(handler)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	site.StartTLS()
	h.t.Cleanup(site.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			_, _ = io.Copy(server, client)
		}
	}))
	h.t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestBuildFetchesTheOfficialBinariesOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("it packs the real binaries")
	}
	t.Parallel()
	h, platform := newMirrorHost(t), "linux/"+runtime.GOARCH
	originals, err := binaries.Kubernetes(t.Context(), "1.34.3")
	h.check(err)
	var downloads atomic.Int64
	proxy := h.serveAsProxy("dl.k8s.io", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isSum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256")
		data, err := os.ReadFile(filepath.Join(originals, name))
		switch {
		case err != nil || r.Host+path.Dir(r.URL.Path) != "dl.k8s.io/release/v1.34.3/bin/"+platform:
			http.NotFound(w, r)
		case isSum:
			fmt.Fprint(w, digest.FromBytes(data).Encoded())
		default:
			downloads.Add(1)
			_, _ = w.Write(data)
		}
	}))
	listed, err := exec.CommandContext(t.Context(), filepath.Join(originals, "kubeadm"), "config", "images", "list", "--kubernetes-version=v1.34.3").Output()
	h.check(err)
	release := "version: 2.15.0\nversionMap: versions.yaml\nkubernetes: {version: 1.34.3}\nimages:\n"
	for ref := range strings.FieldsSeq(string(listed)) {
		release += fmt.Sprintf("  - {ref: %q, from: \"oci:images\"}\n", ref)
	}
	h.check(os.WriteFile(filepath.Join(h.dir, "release.yaml"), []byte(release), 0o600))
	h.run("key generate", 0, "cosign.pub")

	for _, tt := range []struct {
		flags string
		want  int64
	}{{"", 3}, {"", 0}, {" --no-cache", 3}} {
		cmd := h.command("bundle build release.yaml --key cosign.key --file b.tar --ca-file site.pem --platform " + platform + tt.flags)
		cmd.Env = append(cmd.Env, "HTTPS_PROXY="+proxy, "NO_PROXY=localhost", "XDG_CACHE_HOME="+filepath.Join(h.dir, "cache"))
		out, err := cmd.CombinedOutput()
		if got := downloads.Swap(0); err != nil || got != tt.want {
			t.Fatalf("%q: %v after %d downloads, want %d\n%s", tt.flags, err, got, tt.want, out)
		}
	}
	h.run("bundle inspect b.tar", 0, "etcd")
}
