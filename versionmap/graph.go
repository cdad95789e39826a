package versionmap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
)

// node is a release, parsed.
type node struct {
	Release
	version    *semver.Version
	kubernetes *semver.Version // nil in a map that names none
	from       semver.Constraints
	absent     bool
	// begun marks the installed release and the floor, which the cluster can no longer avoid.
	begun bool
	// admitted remembers what from said of each older node, as range checks are most of a search's cost.
	admitted []verdict
}

type verdict uint8

const (
	unasked verdict = iota
	admitted
	refused
)

func newNode(r Release) (*node, error) {
	n := &node{Release: r}
	var err error
	if n.version, err = ParseVersion(r.Version); err != nil {
		return nil, err
	}
	if r.Kubernetes != "" {
		if n.kubernetes, err = ParseVersion(r.Kubernetes); err != nil {
			return nil, fmt.Errorf("release %s: %w", r.Version, err)
		}
	}
	if n.from, err = parseRange(r.From); err != nil {
		return nil, fmt.Errorf("release %s: %w", r.Version, err)
	}
	return n, nil
}

func lowersKubernetes(from, to *node) bool {
	return from.kubernetes != nil && to.kubernetes != nil && to.kubernetes.LessThan(from.kubernetes)
}

func skipsMinor(from, to *node) bool {
	a, b := from.kubernetes, to.kubernetes
	return a != nil && b != nil && (b.Major() != a.Major() || b.Minor() > a.Minor()+1)
}

// graph holds the installed release, first, and all newer ones in order.
type graph struct {
	nodes []*node
	floor *node // the installed release if no hop has begun
}

// waiver names a rule that a search leaves out, to learn whether it is what blocks a route.
type waiver int

const (
	waiveNothing waiver = iota
	waiveWithdrawn
	waiveKubernetes
	waiveFloor
)

// path is a route, as indexes into the graph's nodes.
type path struct {
	hops   []int
	absent int
}

// compare orders paths from best to worst: fewest absent releases, fewest hops, newest versions.
func (p *path) compare(q *path) int {
	if c := cmp.Or(cmp.Compare(p.absent, q.absent), cmp.Compare(len(p.hops), len(q.hops))); c != 0 {
		return c
	}
	return slices.Compare(q.hops, p.hops)
}

// search returns the best path to each node, or nil. Hops only go up, so one pass in
// order of version finds them all.
func (g *graph) search(w waiver) []*path {
	best := make([]*path, len(g.nodes))
	best[0] = &path{}
	for to := 1; to < len(g.nodes); to++ {
		if !g.mayEnter(g.nodes[to], w) {
			continue
		}
		var via *path
		for from, p := range best[:to] {
			if p != nil && (via == nil || p.compare(via) < 0) && g.mayHop(from, to, w) {
				via = p
			}
		}
		if via == nil {
			continue
		}
		best[to] = &path{hops: append(slices.Clip(via.hops), to), absent: via.absent}
		if g.nodes[to].absent {
			best[to].absent++
		}
	}
	return best
}

func (g *graph) mayEnter(n *node, w waiver) bool {
	if n.Withdrawn != "" && !n.begun && w != waiveWithdrawn {
		return false
	}
	return !g.belowFloor(n) || w == waiveFloor
}

func (g *graph) belowFloor(n *node) bool {
	return g.floor != g.nodes[0] && (n.version.LessThan(g.floor.version) || lowersKubernetes(g.floor, n))
}

func (g *graph) mayHop(from, to int, w waiver) bool {
	a, b := g.nodes[from], g.nodes[to]
	if w != waiveKubernetes && (skipsMinor(a, b) || lowersKubernetes(a, b)) {
		return false
	}
	if b.admitted == nil {
		b.admitted = make([]verdict, to)
	}
	if b.admitted[from] == unasked {
		// A cluster that is on a prerelease must be able to leave it, but no other
		// cluster is sent through one unless the range names a prerelease.
		b.from.IncludePrerelease = a.begun
		b.admitted[from] = refused
		if b.from.Check(a.version) {
			b.admitted[from] = admitted
		}
	}
	return b.admitted[from] == admitted
}

func (g *graph) index(v *semver.Version) (int, bool) {
	return slices.BinarySearchFunc(g.nodes, v, func(n *node, v *semver.Version) int { return n.version.Compare(v) })
}
