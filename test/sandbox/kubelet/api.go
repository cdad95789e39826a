package kubelet

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/shturval-updater/shturval-updater/test/loopback"
)

func (n *Nodes) listenAPI(ctx context.Context) (net.Listener, error) {
	// As in a cluster of kubeadm's, the API server does not verify a kubelet's certificate.
	identity, err := loopback.NewCertificate()
	if err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair(identity.Cert, identity.Key)
	if err != nil {
		return nil, err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "unix", n.opts.ControlPlane.NodeSocket)
	if err != nil {
		return nil, err
	}
	exists := func(address string) bool { return n.nodeAt(address) != nil }
	return tls.NewListener(tunnels{socket, exists}, &tls.Config{Certificates: []tls.Certificate{cert}}), nil
}

// serveAPI answers for all kubelets until ctx ends.
func (n *Nodes) serveAPI(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/containerLogs/") {
				n.serveLog(w, r)
				return
			}
			n.nodeAt(r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.String()).ServeHTTP(w, r)
		}),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(listener)
}

func (n *Nodes) nodeAt(address string) *node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.addresses[address]
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m := &n.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unreachable || n.down.Load() {
		panic(http.ErrAbortHandler)
	}
	switch r.URL.Path {
	case "/configz":
		_ = json.NewEncoder(w).Encode(map[string]*kubeletconfig.KubeletConfiguration{"kubeletconfig": m.settings})
	case "/stats/summary":
		disk := &stats.FsStats{CapacityBytes: new(uint64(diskSize)), AvailableBytes: &m.freeDisk}
		_ = json.NewEncoder(w).Encode(stats.Summary{
			Node: stats.NodeStats{NodeName: n.name, Fs: disk, Runtime: &stats.RuntimeStats{ImageFs: disk}},
		})
	case "/metrics":
		fmt.Fprintf(w, "# TYPE kubelet_cgroup_version gauge\nkubelet_cgroup_version %d\n", m.cgroupVersion)
	default:
		http.NotFound(w, r)
	}
}
