package versionmap

import "slices"

// Query describes the cluster that a route is for.
type Query struct {
	// From is the installed version.
	From string
	// Floor, if set, is a version to which a hop has begun. No target or stop lies below it,
	// or below its Kubernetes version. It may be finished even if it has been withdrawn.
	Floor string
	// Present says whether the registry holds a release. If nil, it holds them all.
	Present func(version string) bool
}

// Route returns the hops after q.From that end in to, or none if the cluster is there already.
// The best route has the fewest absent releases, then the fewest hops, then the newest versions.
// It may still hold absent ones, which the caller must name. Any error is a *Refusal.
//
// To ask for many targets, use Routes.
func (m *Map) Route(q Query, to string) ([]Release, error) {
	routes, err := m.Routes(q)
	if err != nil {
		return nil, err
	}
	return routes.To(to)
}

// Routes holds the routes from one cluster to every release. It is not safe for concurrent use.
type Routes struct {
	graph
	channel  string
	searches map[waiver][]*path
}

// Routes answers for all targets at the cost of one call of Route. It asks q.Present once for
// each newer release. Any error is a *Refusal.
func (m *Map) Routes(q Query) (*Routes, error) {
	r := &Routes{channel: m.Channel, searches: map[waiver][]*path{}}
	for _, release := range m.Releases {
		n, err := newNode(release)
		if err != nil {
			return nil, refuse(NoRoute, "the version map of channel %s is not valid: %v; ask its publisher to correct it", m.Channel, err)
		}
		r.nodes = append(r.nodes, n)
	}
	slices.SortFunc(r.nodes, func(a, b *node) int { return a.version.Compare(b.version) })
	if err := r.startAt(q.From); err != nil {
		return nil, err
	}
	if err := r.setFloor(q.Floor); err != nil {
		return nil, err
	}
	for _, n := range r.nodes[1:] {
		n.absent = q.Present != nil && !q.Present(n.Version)
	}
	return r, nil
}

func (r *Routes) startAt(installed string) error {
	v, err := ParseVersion(installed)
	if err != nil {
		return refuse(InstalledUnknown, "the installed version %v", err)
	}
	i, ok := r.index(v)
	if !ok {
		return refuse(InstalledUnknown, "the installed version %s is not in the version map of channel %s%s; "+
			"check the channel and the version that the cluster was adopted with, or load a map that lists it", v, r.channel, r.neighbours(i))
	}
	r.nodes = r.nodes[i:]
	r.floor = r.nodes[0]
	r.floor.begun = true
	return nil
}

func (r *Routes) setFloor(floor string) error {
	if floor == "" {
		return nil
	}
	v, err := ParseVersion(floor)
	if err != nil {
		return refuse(InstalledUnknown, "the half-installed version %v", err)
	}
	if i, ok := r.index(v); ok {
		r.floor = r.nodes[i]
		r.floor.begun = true
	} else if i > 0 {
		// A floor that the map has dropped still holds.
		r.floor = &node{Release: Release{Version: v.String()}, version: v}
	}
	return nil
}

// To returns what Route would for the target.
func (r *Routes) To(target string) ([]Release, error) {
	to, err := r.target(target)
	if err != nil {
		return nil, err
	}
	best := r.paths(waiveNothing)[to]
	if best == nil {
		return nil, refuse(NoRoute, "no route leads from %s to %s: %s; %s", r.nodes[0].Version, r.nodes[to].Version, r.blocker(to), r.advice(to))
	}
	hops := make([]Release, len(best.hops))
	for i, hop := range best.hops {
		hops[i] = r.nodes[hop].Release
	}
	return hops, nil
}

func (r *Routes) paths(w waiver) []*path {
	if r.searches[w] == nil {
		r.searches[w] = r.search(w)
	}
	return r.searches[w]
}
