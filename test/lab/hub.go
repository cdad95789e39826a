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
	config.Dial = dialFromHub
	config.Proxy = http.ProxyURL(nil)
	config.QPS = -1
	return config, nil
}

// dialFromHub makes the socket on a thread that has joined the hub's network. A socket keeps its
// network, and the thread, which stays locked, ends with the goroutine.
func dialFromHub(ctx context.Context, network, address string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = joinHub(); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
		}
	}()
	<-done
	return conn, err
}

func joinHub() error {
	hub, err := os.Open(hubNamespace)
	if err != nil {
		return err
	}
	defer func() { _ = hub.Close() }()
	return os.NewSyscallError("setns", unix.Setns(int(hub.Fd()), unix.CLONE_NEWNET))
}

// The main thread is parked, not ended, when its goroutine is. Were it to join the hub,
// "lab.sh down" would take this process for one of the lab's and kill it.
func init() { runtime.LockOSThread() }
