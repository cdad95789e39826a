// Package versionmap reads a channel's list of releases and finds the route from one
// release to another, or says why there is none. It does no I/O.
package versionmap

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Map lists the releases of one channel. Its JSON is the form that a registry stores.
type Map struct {
	Channel string `json:"channel"`
	// Revision rises with every change.
	Revision int64 `json:"revision"`
	// Releases are oldest first, when the map comes from Parse or Decode.
	Releases []Release `json:"releases"`
}

// Release is one entry of a map.
type Release struct {
	Version string `json:"version"`
	// Kubernetes is the version that the release runs on. All releases of a map have one, or none has.
	Kubernetes string `json:"kubernetes,omitempty"`
	// From is the range of versions that may update straight to this one. If empty, none may.
	From string `json:"from,omitempty"`
	// Withdrawn, if set, is the reason why no cluster should move to this release.
	Withdrawn string `json:"withdrawn,omitempty"`
	// SupportedUntil is a date such as 2027-06-30.
	SupportedUntil string `json:"supportedUntil,omitempty"`
}

// Decode reads the stored form of a map. It ignores unknown fields, as an old updater
// must read what a newer publisher wrote.
func Decode(data []byte) (*Map, error) {
	if len(data) > maxStoredBytes {
		return nil, fmt.Errorf("the stored version map is larger than the limit of %d MiB", maxStoredBytes>>20)
	}
	var m Map
	stored := struct {
		*Map
		Releases *countedReleases `json:"releases"`
	}{&m, (*countedReleases)(&m.Releases)}
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("decode version map: %w", err)
	}
	if err := m.normalize(); err != nil {
		return nil, fmt.Errorf("decode version map: %w", err)
	}
	return &m, nil
}

// Find returns the release with the given version, which may have a leading v.
func (m *Map) Find(version string) (Release, bool) {
	version = strings.TrimPrefix(version, "v")
	for _, r := range m.Releases {
		if r.Version == version {
			return r, true
		}
	}
	return Release{}, false
}
