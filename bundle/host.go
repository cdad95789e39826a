package bundle

import (
	"maps"
	"slices"
	"strings"
)

// Host is what a release does to each node that is updated in place, while the node is drained.
type Host struct {
	// Release is the version of the release. Its script and its reboot happen once on each node.
	Release    string          `json:"release"`
	Components []HostComponent `json:"components,omitempty"`
	// Script holds one file, which runs as root.
	Script *Artifact `json:"script,omitempty"`
	Reboot bool      `json:"reboot,omitempty"`
}

// HostComponent is a binary of the host, such as containerd, with those that come with it.
type HostComponent struct {
	// Name is that of the main binary.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Programs maps a platform, such as "linux/amd64", to its files.
	Programs map[string]Artifact `json:"programs"`
}

// String sums the host's changes up, as in "runc 1.3.0, a script, a reboot".
func (h *Host) String() string {
	if h == nil {
		return ""
	}
	var parts []string
	for _, c := range h.Components {
		parts = append(parts, c.Name+" "+c.Version)
	}
	if h.Script != nil {
		parts = append(parts, "a script")
	}
	if h.Reboot {
		parts = append(parts, "a reboot")
	}
	return strings.Join(parts, ", ")
}

func (h *Host) artifacts() (artifacts []Artifact) {
	if h == nil {
		return nil
	}
	for _, c := range h.Components {
		artifacts = slices.AppendSeq(artifacts, maps.Values(c.Programs))
	}
	if h.Script != nil {
		artifacts = append(artifacts, *h.Script)
	}
	return artifacts
}
