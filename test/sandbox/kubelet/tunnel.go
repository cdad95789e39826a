package kubelet

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
)

// tunnels yields the connections that the API server asks for with HTTP CONNECT. It dials nothing.
type tunnels struct {
	net.Listener
	exists func(address string) bool
}

// tunnel has the address that was asked for as its local one.
type tunnel struct {
	net.Conn
	target *net.TCPAddr
}

func (t tunnel) LocalAddr() net.Addr { return t.target }

func (t tunnels) Accept() (net.Conn, error) {
	for {
		conn, err := t.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if target := t.target(conn); target != nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			return tunnel{conn, target}, nil
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 502 No simulated node has this address\r\n\r\n")
		_ = conn.Close()
	}
}

// target reads the request. The client sends no more until it has the answer, so the buffer swallows nothing.
func (t tunnels) target(conn net.Conn) *net.TCPAddr {
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return nil
	}
	target, err := netip.ParseAddrPort(request.RequestURI)
	if err != nil || !t.exists(target.Addr().String()) {
		return nil
	}
	return net.TCPAddrFromAddrPort(target)
}
