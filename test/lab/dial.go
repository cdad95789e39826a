//go:build e2e && linux

package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// RESTConfig lets this process, which is outside the lab's network, reach the API server as its administrator.
func (l *Lab) RESTConfig() (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", l.Path("kubeconfig"))
	if err != nil {
		return nil, fmt.Errorf("read the lab's kubeconfig: %w", err)
	}
	config.Dial = l.dialFrom("hub")
	config.Proxy = http.ProxyURL(nil)
	config.QPS = -1
	return config, nil
}

// ClientOn returns a client in a node's own network, where kube-proxy's rules apply and no drain
// removes it. Each request makes a new connection, so each is routed afresh.
func (l *Lab) ClientOn(node string) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: l.dialFrom(node), DisableKeepAlives: true}}
}

// ResolverOn asks the cluster's DNS Service from a node's own network.
func (l *Lab) ResolverOn(node string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return l.dialFrom(node)(ctx, network, "10.96.0.10:53")
	}}
}

// dialFrom makes each socket on a thread that has joined the host's network. A socket keeps its
// network, and the thread, which stays locked, ends with the goroutine.
func (l *Lab) dialFrom(host string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread()
			if err = l.join(host); err == nil {
				conn, err = new(net.Dialer).DialContext(ctx, network, address)
			}
		}()
		<-done
		return conn, err
	}
}

func (l *Lab) join(host string) error {
	namespace, err := os.Open("/run/netns/shturval-" + string(l.name) + "-" + host)
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}

// The main thread is parked, not ended, when its goroutine is. Were it to join a host,
// "lab.sh down" would take this process for one of the lab's and kill it.
func init() { runtime.LockOSThread() }
