// Package loopback gives test servers what they need to run side by side on 127.0.0.1:
// ports that stay theirs across a restart, and certificates from a private CA.
package loopback

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
)

// Port is a TCP port that the kernel hands to nobody else until it is released.
type Port struct {
	Number int
	socket *os.File
}

// Reserve binds a free port without listening on it. Linux lets a server that sets SO_REUSEADDR,
// as Go's do, listen there all the same, and refuses connections while none does.
func Reserve() (*Port, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("reserve a port: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "reserved port")
	number, err := bind(fd)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reserve a port: %w", err), socket.Close())
	}
	return &Port{Number: number, socket: socket}, nil
}

func bind(fd int) (int, error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	address, ok := bound.(*syscall.SockaddrInet4)
	if !ok {
		return 0, fmt.Errorf("bound to a %T", bound)
	}
	return address.Port, nil
}

// Address returns "127.0.0.1:PORT".
func (p *Port) Address() string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.Number))
}

// Release gives the port back.
func (p *Port) Release() {
	_ = p.socket.Close()
}
