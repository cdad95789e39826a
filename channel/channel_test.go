package channel_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestOpenAcceptsOnlyACurrentTrustedMap(t *testing.T) {
	t.Parallel()
	m := newMirror(t)
	_, err := channel.Open(t.Context(), m.source())
	wantError(t, err, channel.ErrNoMap, m.Host+"/platform")

	m.load("2.14.0", m.key)
	open := func(change func(*channel.Source)) error {
		s := m.source()
		change(&s)
		_, err := channel.Open(t.Context(), s)
		return err
	}
	ok(t, open(func(s *channel.Source) { s.MinRevision = 7 }))
	wantError(t, open(func(s *channel.Source) { s.MinRevision = 8 }), channel.ErrReplayed, `revision 7 of channel "stable", and this cluster has seen revision 8`)
	wantError(t, open(func(s *channel.Source) { s.Channel = "fast" }), channel.ErrNoMap, `"fast"`)
	wantError(t, open(func(s *channel.Source) { s.Keys = bundle.Keys{newKey(t).Public()} }), bundle.ErrUntrusted, "stable-7")
}

func TestRouteNamesAMissingStopUntilItIsLoaded(t *testing.T) {
	t.Parallel()
	m := newMirror(t, "2.15.0")
	_, err := m.open().Route(t.Context(), start, "2.15.0")
	wantError(t, err, channel.ErrMissing, "the route from 2.13.0 to 2.15.0 goes through 2.14.1")
	_, err = m.open().Route(t.Context(), start, "2.14.0")
	wantError(t, err, channel.ErrMissing, "2.14.0")

	loaded := m.load("2.14.0", m.key)
	route, err := m.open().Route(t.Context(), start, "2.15.0")
	if err != nil || versionsOf(route) != "2.14.0 2.15.0" {
		t.Fatalf("Route() = %q, %v; want the stop that is there", versionsOf(route), err)
	}
	if stop := route[0]; stop.Digest != loaded.Digest || stop.Kubernetes != "1.33.4" {
		t.Errorf("the stop is %s on Kubernetes %q, want %s on 1.33.4", stop.Digest, stop.Kubernetes, loaded.Digest)
	}
}

func TestRouteGoesRoundAFaultyRelease(t *testing.T) {
	t.Parallel()
	for kind, loadFaulty := range map[error]func(mirror){
		bundle.ErrIncomplete: func(m mirror) { m.loadDamaged("2.14.1") },
		bundle.ErrUntrusted:  func(m mirror) { m.load("2.14.1", newKey(m.t)) },
	} {
		t.Run(kind.Error(), func(t *testing.T) {
			t.Parallel()
			m := newMirror(t)
			loadFaulty(m)
			m.load("2.15.0", m.key)
			_, err := m.open().Route(t.Context(), start, "2.15.0")
			wantError(t, err, kind, "goes through 2.14.1")

			m.load("2.14.0", m.key)
			if route, err := m.open().Route(t.Context(), start, "2.15.0"); err != nil || versionsOf(route) != "2.14.0 2.15.0" {
				t.Errorf("Route() = %q, %v; want the way through 2.14.0", versionsOf(route), err)
			}
			_, err = m.open().Route(t.Context(), start, "2.14.1")
			wantError(t, err, kind, "2.14.1")
		})
	}
}

func TestOffers(t *testing.T) {
	t.Parallel()
	m := newMirror(t, "2.14.1", "2.14.2", "2.15.0")
	for from, want := range map[channel.Position][]string{
		start:                                  {"2.15.0 true [2.14.1 2.15.0]", "2.14.2 true refused", "2.14.1 true [2.14.1]", "2.14.0 false refused"},
		{Installed: "2.13.0", Floor: "2.14.1"}: {"2.15.0 true [2.14.1 2.15.0]", "2.14.2 true refused", "2.14.1 true [2.14.1]"},
		// A hop that has begun may be finished, even if its release has been withdrawn since.
		{Installed: "2.13.0", Floor: "2.14.5"}: {"2.15.0 true refused"},
		{Installed: "2.13.0", Floor: "2.14.2"}: {"2.15.0 true [2.14.2 2.15.0]", "2.14.2 true [2.14.2]"},
		{Installed: "2.14.2"}:                  {"2.15.0 true [2.15.0]"},
		{Installed: "v2.14.2"}:                 {"2.15.0 true [2.15.0]"},
		{Installed: "2.15.0"}:                  nil,
	} {
		offers, err := m.open().Offers(t.Context(), from)
		var got []string
		for _, offer := range offers {
			route := "[" + versionsOf(offer.Route) + "]"
			if offer.Err != nil && offer.Route == nil {
				route = "refused"
			}
			got = append(got, fmt.Sprintf("%s %t %s", offer.Version, offer.Loaded, route))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("Offers(%+v) = %q, %v; want %q", from, got, err, want)
		}
	}
	_, err := m.open().Offers(t.Context(), channel.Position{Installed: "2.11.0"})
	if refusal, ok := errors.AsType[*versionmap.Refusal](err); !ok || refusal.Reason != versionmap.InstalledUnknown {
		t.Errorf("from a version that the map lacks: got error %v", err)
	}
}

func TestARegistryThatGoesAwayIsNoFaultOfARelease(t *testing.T) {
	t.Parallel()
	m := newMirror(t, "2.14.1")
	catalog := m.open()
	m.Stop()
	if offers, err := catalog.Offers(t.Context(), start); !errors.Is(err, bundle.ErrUnreachable) || offers != nil {
		t.Errorf("Offers() = %v, %v; want only an unreachable registry", offers, err)
	}
	ok(t, m.Restart())
	if route, err := catalog.Route(t.Context(), start, "2.14.1"); err != nil || versionsOf(route) != "2.14.1" {
		t.Errorf("once the registry is back, Route() = %q, %v", versionsOf(route), err)
	}
}
