// Package relay forwards loopback connections with added round-trip time, and counts their bytes.
// A new connection costs one more round trip, like a TCP handshake. It models neither slow start, loss nor TLS.
package relay

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	packetSize = 128 << 10
	// window allows 6 MiB in flight each way, which is Linux's usual limit.
	window = 48
)

// Relay is one port in front of a server.
type Relay struct {
	listener       *net.TCPListener
	to             string
	roundTrip      time.Duration
	running        sync.WaitGroup
	sent, received atomic.Int64
}

// Start listens on a free port. The end of ctx cuts all connections.
func Start(ctx context.Context, to string, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, to: to, roundTrip: roundTrip}
	r.running.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(ctx, client) })
		}
	})
	return r, nil
}

// Address returns "127.0.0.1:PORT".
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Close waits until both sides have ended every connection, and returns what the clients sent and received.
func (r *Relay) Close() (sent, received int64) {
	_ = r.listener.Close()
	r.running.Wait()
	return r.sent.Load(), r.received.Load()
}

func (r *Relay) serve(ctx context.Context, client *net.TCPConn) {
	defer func() { _ = client.Close() }()
	time.Sleep(r.roundTrip)
	address, err := net.ResolveTCPAddr("tcp", r.to)
	if err != nil {
		return
	}
	server, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		return
	}
	cut := func() { _, _ = client.Close(), server.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()
	var up sync.WaitGroup
	up.Go(func() { r.sent.Add(r.pump(server, client)) })
	r.received.Add(r.pump(client, server))
	up.Wait()
}

type packet struct {
	data *[packetSize]byte
	size int
	due  time.Time
}

var buffers = sync.Pool{New: func() any { return new([packetSize]byte) }}

func (r *Relay) pump(to, from *net.TCPConn) (total int64) {
	defer func() { _ = to.CloseWrite() }()
	if r.roundTrip == 0 {
		// The kernel splices this, which leaves the processors to the tools.
		total, _ = io.Copy(to, from)
		return total
	}
	queue := make(chan packet, window)
	go r.read(from, queue)
	for p := range queue {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data[:p.size]); err != nil {
			_ = from.Close()
		}
		total += int64(p.size)
		buffers.Put(p.data)
	}
	return total
}

func (r *Relay) read(from *net.TCPConn, queue chan<- packet) {
	defer close(queue)
	for {
		data := buffers.Get().(*[packetSize]byte)
		size, err := from.Read(data[:])
		if size > 0 {
			queue <- packet{data, size, time.Now().Add(r.roundTrip / 2)}
		}
		if err != nil {
			return
		}
	}
}
