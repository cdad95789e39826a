package versionmap_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/test/fuzzing"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestMain(m *testing.M) { fuzzing.Run(m, 3000) }

// model is a release in plain numbers, so that the oracle shares no code with the package.
// Release i has the version 2.(i+5).0, which also catches versions that are compared as text.
type model struct {
	minor, patch      int // of Kubernetes
	fromLow, fromHigh int
	withdrawn, absent bool
}

type world struct {
	releases    []model
	from, floor int
}

func name(i int) string { return fmt.Sprintf("2.%d.0", i+5) }

func (m model) kubernetes() int { return m.minor*10 + m.patch }

func drawWorld(t *rapid.T) world {
	var w world
	minor := 30
	for i := range rapid.IntRange(2, 9).Draw(t, "releases") {
		minor += rapid.SampledFrom([]int{0, 0, 0, 1, 1, 0, -1, 2}).Draw(t, "step")
		w.releases = append(w.releases, model{
			minor: minor, patch: rapid.SampledFrom([]int{1, 1, 1, 1, 0, 2}).Draw(t, "patch"),
			fromLow: i - rapid.IntRange(1, 4).Draw(t, "low"), fromHigh: i + rapid.IntRange(-3, 1).Draw(t, "high"),
			withdrawn: rapid.IntRange(0, 5).Draw(t, "withdrawn") == 5, absent: rapid.Bool().Draw(t, "absent"),
		})
	}
	w.from = rapid.IntRange(0, len(w.releases)-1).Draw(t, "from")
	w.floor = rapid.IntRange(w.from, len(w.releases)-1).Draw(t, "floor")
	return w
}

func (w world) allows(from, to int) bool {
	a, b, floor := w.releases[from], w.releases[to], w.releases[w.floor]
	return b.fromLow <= from && from <= b.fromHigh &&
		b.kubernetes() >= a.kubernetes() && b.minor <= a.minor+1 &&
		to >= w.floor && b.kubernetes() >= floor.kubernetes() &&
		(!b.withdrawn || to == w.floor)
}

// allRoutes lists every allowed route from one release to another.
func (w world) allRoutes(from, to int) (routes [][]int) {
	if from == to && to >= w.floor {
		return [][]int{nil}
	}
	for next := from + 1; next <= to; next++ {
		if w.allows(from, next) {
			for _, rest := range w.allRoutes(next, to) {
				routes = append(routes, append([]int{next}, rest...))
			}
		}
	}
	return routes
}

// rank is lowest for the best route.
func (w world) rank(route []int) []int {
	rank := []int{0, len(route)}
	for _, hop := range route {
		if w.releases[hop].absent {
			rank[0]++
		}
		rank = append(rank, -hop)
	}
	return rank
}

func (w world) input(t *rapid.T) (*versionmap.Map, versionmap.Query) {
	var releases []versionmap.Release
	var present []string
	for i, m := range w.releases {
		r := versionmap.Release{
			Version: name(i), Kubernetes: fmt.Sprintf("1.%d.%d", m.minor, m.patch),
			From: fmt.Sprintf(">=%s <=%s", name(m.fromLow), name(m.fromHigh)),
		}
		if m.withdrawn {
			r.Withdrawn = "broken"
		}
		if !m.absent {
			present = append(present, r.Version)
		}
		releases = append(releases, r)
	}
	return &versionmap.Map{Channel: "stable", Revision: 1, Releases: rapid.Permutation(releases).Draw(t, "order")},
		versionmap.Query{From: name(w.from), Floor: name(w.floor), Present: only(present...)}
}

func (w world) reason(to int) versionmap.Reason {
	switch target := w.releases[to]; {
	case to < w.floor:
		return versionmap.Downgrade
	case target.withdrawn && to != w.floor:
		return versionmap.Withdrawn
	case target.kubernetes() < w.releases[w.floor].kubernetes():
		return versionmap.Downgrade
	}
	return versionmap.NoRoute
}

func TestRoutesAreTheBestOfAllThatTheRulesAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		m, q := w.input(t)
		routes, err := m.Routes(q)
		if err != nil {
			t.Fatal(err)
		}
		for to := range w.releases {
			got, err := routes.To(name(to))
			all := w.allRoutes(w.from, to)
			if len(all) == 0 {
				if refusal, ok := errors.AsType[*versionmap.Refusal](err); !ok || refusal.Reason != w.reason(to) {
					t.Fatalf("To(%s) = %q, %#v; want %s", name(to), versions(got), err, w.reason(to))
				}
				continue
			}
			best := slices.MinFunc(all, func(a, b []int) int { return slices.Compare(w.rank(a), w.rank(b)) })
			if err != nil || !slices.EqualFunc(got, best, func(r versionmap.Release, i int) bool { return r.Version == name(i) }) {
				t.Fatalf("To(%s) = %q, %v; want the releases %v", name(to), versions(got), err, best)
			}
		}
	})
}

// An update asks again when it begins a hop and when it ends one. Neither may change its way.
func TestARouteHoldsWhileItIsWalked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		m, q := w.input(t)
		to := name(rapid.IntRange(w.floor, len(w.releases)-1).Draw(t, "to"))
		route, _ := m.Route(q, to)
		expect := func(want []versionmap.Release) {
			if got, err := m.Route(q, to); err != nil || !slices.Equal(got, want) {
				t.Fatalf("from %s with floor %s: Route() = %q, %v; want %q", q.From, q.Floor, versions(got), err, versions(want))
			}
		}
		for i, hop := range route {
			q.Floor = hop.Version
			expect(route[i:])
			q.From = hop.Version
			expect(route[i+1:])
		}
	})
}
