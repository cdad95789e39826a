package pullcheck

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	// retryAfter keeps a burst of reconciles from becoming one of pods.
	retryAfter = 5 * time.Second
	// freshFor is how long after the end of its round an answer lets a hop begin.
	freshFor = 10 * time.Minute
)

// Prover runs rounds beside a reconciler that must not wait for them. After a restart it begins anew.
type Prover struct {
	clock clock.PassiveClock
	run   func(r Request, onTried func()) []verdict

	mu sync.Mutex
	// asked tells what the known verdicts are about.
	asked string
	known map[types.UID]dated
	// tried and total count the nodes of the running round. Without one, total is 0.
	tried, total int
	// awaited is true if nothing but that round holds the update up.
	awaited bool
}

type dated struct {
	verdict
	at time.Time
}

// NewProver returns a Prover whose rounds end with life.
func NewProver(life context.Context, c kubernetes.Interface, now clock.PassiveClock) *Prover {
	return &Prover{clock: now, run: func(r Request, onTried func()) []verdict {
		return runner{c, byUpdater, r.Owner}.round(life, r, onTried)
	}}
}

// Check returns what is known, and starts a round if one is due. While pending, it is too early to go by the findings.
// An answer that has grown old is renewed only once nothing else blocks the update.
func (p *Prover) Check(r Request) (found report.Findings, pending bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if asked := fmt.Sprint(r.Image, r.Names); asked != p.asked {
		p.asked, p.known = asked, map[types.UID]dated{}
	}
	var again, unproved []kubeadm.Node
	var known []verdict
	troubled := false
	for _, n := range r.Nodes {
		v := p.known[n.UID]
		age := p.clock.Since(v.at)
		if known = append(known, v.verdict); v.result == failed || v.result == untried && v.message != "" {
			if troubled = true; age >= retryAfter {
				again = append(again, n)
			}
		} else if v.result == untried || age >= freshFor && !r.Blocked {
			unproved = append(unproved, n)
		}
	}
	found = findings(known)
	if r.Nodes = again; !troubled && len(unproved) > 0 {
		r.Nodes = unproved
		found.Unknown(v1.CheckNodesPull, "The nodes", "their pulls are being tried")
	}
	p.awaited = !r.Blocked && !troubled && len(unproved) > 0
	if p.total == 0 && len(r.Nodes) > 0 {
		p.start(r)
	}
	return found, p.awaited
}

// Doubt forgets each answer but a success, as somebody may have fixed the node for a new request.
func (p *Prover) Doubt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.known, func(_ types.UID, v dated) bool { return v.result != pulled })
}

func (p *Prover) start(r Request) {
	p.tried, p.total, r.Owner = 0, len(r.Nodes), r.Owner.DeepCopy()
	known := p.known
	go func() {
		verdicts := p.run(r, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.tried++
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, v := range verdicts {
			known[v.node.UID] = dated{v, p.clock.Now()}
		}
		p.total = 0
	}()
}

// Progress tells how far the round is that an update waits for, and whether that still runs.
func (p *Prover) Progress() (message string, running bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if message = "Checking that the nodes can pull from the mirror"; p.total > atOnce {
		message += fmt.Sprintf(" (%d of %d done)", p.tried, p.total)
	}
	return message, p.awaited && p.total > 0
}
