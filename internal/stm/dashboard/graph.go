package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	shownReleases = 11
	shownBefore   = 2 // releases before the installed one

	// The drawing's measures.
	stepX, baseY, marginX, minWidth = 104, 92, 52, 760
	minArc, maxArc                  = 12, 72
)

// graph is a version map, drawn as releases on a line with arcs for the hops.
type graph struct {
	Width, Y int
	Releases []graphRelease
	Hops     []graphHop
	// Hidden counts the releases that are left out.
	Hidden int
	Route  []string

	of  *versionmap.Map
	key string
}

type graphRelease struct {
	versionmap.Release
	X int
	// Mark is installed, route, withdrawn or "". Note says more, in words.
	Mark, Note string
}

type graphHop struct {
	Path    string
	OnRoute bool
}

// drawMap draws again only after a change, as finding the hops of a large map takes a moment.
func (at *site) drawMap(row summary) *graph {
	if row.Versions == nil {
		return nil
	}
	installed, route := row.Update.Status.CurrentVersion, routeOf(row)
	key := installed + " " + strings.Join(route, " ")
	if last := at.graph.Load(); last != nil && last.of == row.Versions && last.key == key {
		return last
	}
	g := draw(row.Versions, installed, route)
	g.of, g.key = row.Versions, key
	at.graph.Store(g)
	return g
}

// routeOf is that of the running update or, without one, that to the version which is asked for, or to the newest.
func routeOf(row summary) (route []string) {
	s := row.Update.Status
	if s.Target != nil && len(s.Route) > 0 && s.Route[len(s.Route)-1].Version == s.Target.Version {
		for _, hop := range s.Route {
			if versionmap.Older(s.CurrentVersion, hop.Version) {
				route = append(route, hop.Version)
			}
		}
		return route
	}
	if row.Channel != nil && row.Channel.Status.InstalledVersion == s.CurrentVersion {
		for _, offer := range row.Channel.Status.Available {
			if s.Target == nil || s.Target.Version == offer.Version {
				return offer.Route
			}
		}
	}
	return nil
}

func draw(versions *versionmap.Map, installed string, route []string) *graph {
	stops := append([]string{installed}, route...)
	shown := choose(versions.Releases, stops)
	g := &graph{Y: baseY, Width: max(minWidth, 2*marginX+stepX*(len(shown)-1)), Hidden: len(versions.Releases) - len(shown), Route: stops}
	step := min(2*stepX, (g.Width-2*marginX)/max(1, len(shown)-1))
	for i, release := range shown {
		r := graphRelease{Release: release, X: (g.Width-step*(len(shown)-1))/2 + i*step}
		switch {
		case release.Version == installed && release.Withdrawn != "":
			r.Mark, r.Note = "installed withdrawn", "installed, withdrawn"
		case release.Version == installed:
			r.Mark, r.Note = "installed", "installed"
		case release.Withdrawn != "":
			r.Mark, r.Note = "withdrawn", "withdrawn"
		case slices.Contains(route, release.Version):
			r.Mark, r.Note = "route", "on the route"
		}
		g.Releases = append(g.Releases, r)
	}
	g.addHops(versions, stops)
	return g
}

// choose keeps the stops, then the newest releases, then a few before the installed one.
func choose(releases []versionmap.Release, stops []string) []versionmap.Release {
	from := max(0, slices.IndexFunc(releases, func(r versionmap.Release) bool { return r.Version == stops[0] })-shownBefore)
	var shown []versionmap.Release
	room := shownReleases - len(stops)
	for _, r := range slices.Backward(releases[from:]) {
		if slices.Contains(stops, r.Version) {
			shown = append(shown, r)
		} else if room > 0 {
			shown, room = append(shown, r), room-1
		}
	}
	slices.Reverse(shown)
	return shown
}

// addHops draws the route, every hop from the installed release, and the shortest into each other release. All would be a thicket.
func (g *graph) addHops(versions *versionmap.Map, stops []string) {
	reached := map[string]bool{}
	for i, from := range slices.Backward(g.Releases) {
		routes, err := versions.Routes(versionmap.Query{From: from.Version})
		for _, to := range g.Releases[i+1:] {
			stop := slices.Index(stops, from.Version)
			onRoute := stop >= 0 && stop+1 < len(stops) && stops[stop+1] == to.Version
			if onRoute || err == nil && (stop == 0 || !reached[to.Version]) && direct(routes, to.Version) {
				reached[to.Version] = true
				g.Hops = append(g.Hops, graphHop{g.arc(from.X, to.X), onRoute})
			}
		}
	}
}

func direct(routes *versionmap.Routes, to string) bool {
	route, err := routes.To(to)
	return err == nil && len(route) == 1
}

// arc is the higher the longer it is, so that few cross.
func (g *graph) arc(from, to int) string {
	const above = 12
	top := baseY - above - (minArc+(maxArc-minArc)*(to-from)/(g.Releases[len(g.Releases)-1].X-g.Releases[0].X))*4/3
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", from+6, baseY-above, from+(to-from)/5, top, to-(to-from)/5, top, to-8, baseY-above)
}
