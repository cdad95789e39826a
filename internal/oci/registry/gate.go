package registry

import (
	"context"
	"sync"
	"time"
)

// lane says which places a request takes at the gate. A download and an upload never wait for
// each other, as one may be feeding the other. A brief request takes a place in both lanes.
type lane int

const (
	brief lane = iota
	downloads
	uploads
)

// gate limits the requests in flight. It narrows when the registry is overloaded, widens again
// with success, and holds everything back while the registry has asked for a pause.
type gate struct {
	mu          sync.Mutex
	most, limit int
	inFlight    [3]int
	successes   int
	// narrowings tells the requests that were sent since the gate last narrowed from the older ones.
	narrowings int
	resume     time.Time
	changed    chan struct{}
}

func newGate(most int) *gate {
	return &gate{most: most, limit: most, changed: make(chan struct{})}
}

// place is one request's admission.
type place struct {
	// leave may be called more than once.
	leave      func()
	narrowings int
}

func (g *gate) enter(ctx context.Context, l lane) (place, error) {
	for {
		g.mu.Lock()
		pause, changed := time.Until(g.resume), g.changed
		if pause <= 0 && g.taken(l) < g.limit {
			g.inFlight[l]++
			p := place{sync.OnceFunc(func() { g.leave(l) }), g.narrowings}
			g.mu.Unlock()
			return p, nil
		}
		g.mu.Unlock()
		var resumed <-chan time.Time
		if pause > 0 {
			resumed = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return place{}, ctx.Err()
		case <-changed:
		case <-resumed:
		}
	}
}

func (g *gate) taken(l lane) int {
	if l == brief {
		return g.inFlight[brief] + max(g.inFlight[downloads], g.inFlight[uploads])
	}
	return g.inFlight[brief] + g.inFlight[l]
}

func (g *gate) leave(l lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inFlight[l]--
	g.wake()
}

func (g *gate) wake() {
	close(g.changed)
	g.changed = make(chan struct{})
}

// narrow halves the limit, once for all the requests that met the same overload.
func (g *gate) narrow(p place) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.narrowings == g.narrowings {
		g.limit, g.successes = max(g.limit/2, 1), 0
		g.narrowings++
	}
}

// widen adds one place after as many successes as there are places.
func (g *gate) widen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.successes++; g.successes >= g.limit && g.limit < g.most {
		g.limit, g.successes = g.limit+1, 0
		g.wake()
	}
}

func (g *gate) pause(d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if resume := time.Now().Add(d); resume.After(g.resume) {
		g.resume = resume
	}
}

func (g *gate) pauseLeft() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.resume)
}
