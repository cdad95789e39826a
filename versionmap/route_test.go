package versionmap_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/versionmap"
)

func history(t *testing.T) *versionmap.Map {
	t.Helper()
	m, err := versionmap.Parse([]byte(header + `
  - {version: 2.12.0, kubernetes: 1.31.4}
  - {version: 2.13.0, kubernetes: 1.32.3}
  - {version: 2.14.0, kubernetes: 1.33.4, from: "2.12 - 2.13"}
  - {version: 2.14.1, kubernetes: 1.33.4, from: "2.13 - 2.14"}
  - {version: 2.14.2, kubernetes: 1.33.4, from: "2.13 - 2.14", withdrawn: loses ingress rules}
  - {version: 2.15.0-rc.1, kubernetes: 1.33.4, from: "2.13 - 2.14"}
  - {version: 2.15.0, kubernetes: 1.34.3, from: ">=2.13.0 <2.15.0"}
  - {version: 2.15.1, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.1"}
  - {version: 2.15.2, kubernetes: 1.33.4, from: "*"}
  - {version: 2.16.0, kubernetes: 1.34.3, from: "2.14.2"}
  - {version: 2.17.0, kubernetes: 1.34.3, from: "2.15.0-rc.1"}
`))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func only(versions ...string) func(string) bool {
	return func(v string) bool { return slices.Contains(versions, v) }
}

func versions(route []versionmap.Release) string {
	var names []string
	for _, r := range route {
		names = append(names, r.Version)
	}
	return strings.Join(names, " ")
}

type query = versionmap.Query

func TestRoute(t *testing.T) {
	for _, tt := range []struct {
		name     string
		q        query
		to, want string
	}{
		{"there already", query{From: "2.14.0"}, "2.14.0", ""},
		{"stays on a withdrawn release", query{From: "2.14.2"}, "2.14.2", ""},
		{"one hop, with a v", query{From: "v2.14.0"}, "v2.15.0", "2.15.0"},
		{"newest stop that is neither withdrawn nor a prerelease", query{From: "2.13.0"}, "2.15.0", "2.14.1 2.15.0"},
		{"a present stop beats a newer one", query{From: "2.13.0", Present: only("2.14.0", "2.15.0")}, "2.15.0", "2.14.0 2.15.0"},
		{"an absent stop is still named", query{From: "2.13.0", Present: only("2.15.0")}, "2.15.0", "2.14.1 2.15.0"},
		{"an absent target adds no stop", query{From: "2.14.0", Present: only("2.14.1")}, "2.15.0", "2.15.0"},
		{"leaves a withdrawn release", query{From: "2.14.2"}, "2.16.0", "2.16.0"},
		{"leaves a prerelease", query{From: "2.15.0-rc.1"}, "2.15.0", "2.15.0"},
		{"stops at a prerelease that is named", query{From: "2.14.0"}, "2.17.0", "2.15.0-rc.1 2.17.0"},
		{"passes a half-installed release", query{From: "2.14.0", Floor: "2.15.0"}, "2.15.1", "2.15.1"},
		{"finishes a withdrawn floor", query{From: "2.14.0", Floor: "2.14.2"}, "2.14.2", "2.14.2"},
		{"stops at a withdrawn floor", query{From: "2.14.0", Floor: "2.14.2"}, "2.16.0", "2.14.2 2.16.0"},
		{"a passed floor is nothing", query{From: "2.14.1", Floor: "2.14.0"}, "2.14.1", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if route, err := history(t).Route(tt.q, tt.to); err != nil || versions(route) != tt.want {
				t.Errorf("Route() = %q, %v; want %q", versions(route), err, tt.want)
			}
		})
	}
}

func TestRouteRefusals(t *testing.T) {
	for _, tt := range []struct {
		q      query
		to     string
		reason versionmap.Reason
		want   string
	}{
		{query{From: "2.13.5"}, "2.15.0", versionmap.InstalledUnknown, "2.13.5 is not in the version map of channel stable (nearest: 2.13.0, 2.14.0)"},
		{query{From: "2.13"}, "2.15.0", versionmap.InstalledUnknown, `"2.13" is not a version`},
		{query{From: "2.14.0"}, "2.15", versionmap.TargetUnknown, `"2.15" is not a version`},
		{query{From: "2.14.0"}, "2.51.0", versionmap.TargetUnknown, "refresh the channel; otherwise choose a release that can be reached, such as 2.17.0"},
		{query{From: "2.14.0"}, "2.13.0", versionmap.Downgrade, "2.13.0 is older than the installed 2.14.0"},
		{query{From: "2.14.0"}, "1.0.0", versionmap.Downgrade, "such as 2.14.1"},
		{query{From: "2.15.0"}, "2.15.2", versionmap.Downgrade, "Kubernetes 1.33.4, older than the 1.34.3 of the installed 2.15.0"},
		{query{From: "2.14.0", Floor: "2.15.0"}, "2.14.0", versionmap.Downgrade, "older than 2.15.0, to which an update has begun"},
		{query{From: "2.14.0", Floor: "2.14.9"}, "2.14.1", versionmap.Downgrade, "older than 2.14.9"},
		{query{From: "2.14.0", Floor: "2.15.0"}, "2.15.2", versionmap.Downgrade, "older than the 1.34.3 of 2.15.0"},
		{query{From: "2.14.0"}, "2.14.2", versionmap.Withdrawn, "(loses ingress rules); choose a release that can be reached, such as 2.14.1 or 2.15.0-rc.1"},
		{query{From: "2.14.0"}, "2.16.0", versionmap.NoRoute, "it would stop at 2.14.2, which is withdrawn (loses ingress rules)"},
		{query{From: "2.12.0"}, "2.14.0", versionmap.NoRoute, "from 1.31.4 to 1.33.4 and skip 1.32; no newer release can be reached"},
		{query{From: "2.12.0"}, "2.13.0", versionmap.NoRoute, `gives 2.13.0 no "from"`},
		{query{From: "2.15.0"}, "2.16.0", versionmap.NoRoute, `takes updates from "2.14.2"`},
		{query{From: "2.14.0", Floor: "2.15.0"}, "2.17.0", versionmap.NoRoute, "stop at 2.15.0-rc.1, a step down from 2.15.0"},
	} {
		t.Run(fmt.Sprintf("%s,%s to %s", tt.q.From, tt.q.Floor, tt.to), func(t *testing.T) {
			_, err := history(t).Route(tt.q, tt.to)
			refusal, ok := errors.AsType[*versionmap.Refusal](err)
			if !ok || refusal.Reason != tt.reason || !strings.Contains(refusal.Message, tt.want) {
				t.Errorf("Route() error = %#v, want %s with %q", err, tt.reason, tt.want)
			}
		})
	}
}

// BenchmarkRoutes asks for every target of a map with 1,000 releases, each one hop from its own minor and the last.
func BenchmarkRoutes(b *testing.B) {
	m := &versionmap.Map{Channel: "stable", Revision: 1}
	for i := range 1000 {
		m.Releases = append(m.Releases, versionmap.Release{
			Version: fmt.Sprintf("2.%d.%d", i/20+1, i%20), Kubernetes: fmt.Sprintf("1.%d.0", 20+i/60), From: fmt.Sprintf(">=2.%d.0", i/20),
		})
	}
	for b.Loop() {
		routes, err := m.Routes(query{From: "2.1.0"})
		if err != nil {
			b.Fatal(err)
		}
		for _, r := range m.Releases {
			if _, err := routes.To(r.Version); err != nil {
				b.Fatal(err)
			}
		}
	}
}
