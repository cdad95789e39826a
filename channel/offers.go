package channel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Position is where a cluster stands.
type Position struct {
	// Installed is the last version that was installed in full.
	Installed string
	// Floor, if set, is a later version whose installation has begun.
	Floor string
}

// Offer is a release of the map that is newer than the installed one.
type Offer struct {
	versionmap.Release
	// Route ends in the release. It is nil if Err says why the release cannot be installed.
	Route []Stop
	Err   error
	// Loaded is true if the registry has the release's tag.
	Loaded bool
}

// Route returns the releases to install, in order, to get from a position to the target.
func (c *Catalog) Route(ctx context.Context, from Position, target string) ([]Stop, error) {
	r := router{catalog: c, from: from}
	if err := r.plan(); err != nil {
		return nil, err
	}
	return r.route(ctx, target)
}

// Offers returns every release that is newer than the installed one and not below the floor, newest first.
// It fails as a whole only if the map does not know the position, or the registry stops answering.
func (c *Catalog) Offers(ctx context.Context, from Position) ([]Offer, error) {
	r := router{catalog: c, from: from}
	if err := r.plan(); err != nil {
		return nil, err
	}
	var offers []Offer
	for _, entry := range slices.Backward(c.versions.Releases) {
		if !versionmap.Older(from.Installed, entry.Version) || versionmap.Older(entry.Version, from.Floor) {
			break
		}
		route, err := r.route(ctx, entry.Version)
		if registryFault(ctx, err) {
			return nil, err
		}
		offers = append(offers, Offer{Release: entry, Route: route, Err: err, Loaded: c.tagged[entry.Version]})
	}
	return offers, nil
}

// router finds routes that avoid the releases that turn out to be faulty.
type router struct {
	catalog *Catalog
	from    Position
	routes  *versionmap.Routes
}

func (r *router) plan() (err error) {
	r.routes, err = r.catalog.versions.Routes(versionmap.Query{From: r.from.Installed, Floor: r.from.Floor, Present: r.catalog.usable})
	return err
}

func (r *router) route(ctx context.Context, target string) ([]Stop, error) {
	for {
		hops, err := r.routes.To(target)
		if err != nil {
			return nil, err
		}
		if err := r.firstAbsent(hops); err != nil {
			return nil, err
		}
		stops, err := r.inspectAll(ctx, hops)
		if err == nil || registryFault(ctx, err) {
			return stops, err
		}
		// One more release is known to be faulty, so the loop ends. There may be a way round it.
		if err := r.plan(); err != nil {
			return nil, err
		}
	}
}

// firstAbsent names the first hop that is already known not to be usable.
func (r *router) firstAbsent(hops []versionmap.Release) error {
	for i, hop := range hops {
		if r.catalog.usable(hop.Version) {
			continue
		}
		err := r.catalog.inspected[hop.Version].err
		if err == nil {
			err = r.catalog.missing(hop.Version)
		}
		if last := len(hops) - 1; i < last {
			return fmt.Errorf("the route from %s to %s goes through %s: %w", r.from.Installed, hops[last].Version, hop.Version, err)
		}
		return err
	}
	return nil
}

func (r *router) inspectAll(ctx context.Context, hops []versionmap.Release) ([]Stop, error) {
	var stops []Stop
	for _, hop := range hops {
		stop, err := r.catalog.inspect(ctx, hop)
		if err != nil {
			return nil, err
		}
		stops = append(stops, stop)
	}
	return stops, nil
}

// registryFault tells an error that says nothing about the release that was being read.
func registryFault(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil ||
		errors.Is(err, bundle.ErrUnreachable) || errors.Is(err, bundle.ErrTLS) || errors.Is(err, bundle.ErrUnauthorized))
}
