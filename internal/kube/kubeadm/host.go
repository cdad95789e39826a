package kubeadm

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// HostRelease is the key in a HostState for a release's script and reboot.
const HostRelease = "release"

// containerd is the one component whose version a node reports, so it is believed and not the annotation.
const containerd = "containerd"

// HostState maps host components, and HostRelease, to their versions.
type HostState map[string]string

// HostOf returns what a host has once a release is applied to it.
func HostOf(h *bundle.Host) HostState {
	if h == nil {
		return nil
	}
	state := HostState{}
	for _, c := range h.Components {
		state[c.Name] = c.Version
	}
	if h.Script != nil || h.Reboot {
		state[HostRelease] = h.Release
	}
	return state
}

func parseHostState(text string) (state HostState) {
	for pair := range strings.SplitSeq(text, ",") {
		if name, value, _ := strings.Cut(pair, "="); parseVersion(value) != nil {
			state = state.With(HostState{strings.TrimSpace(name): strings.TrimSpace(value)})
		}
	}
	return state
}

// String is the value of v1.HostAnnotation.
func (s HostState) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, name+"="+s[name])
	}
	return strings.Join(pairs, ",")
}

// With returns the higher version of each part.
func (s HostState) With(other HostState) HostState {
	merged := HostState{}
	maps.Copy(merged, s)
	for name, v := range other {
		if !Below(v, merged[name]) {
			merged[name] = v
		}
	}
	return merged
}

// MarkReplaced notes the nodes whose machines an update replaces. Those get their host from a machine image.
func (c *Cluster) MarkReplaced(names []string) {
	replaced := sets.New(names...)
	for i := range c.Nodes {
		c.Nodes[i].Replaced = replaced.Has(c.Nodes[i].Name)
	}
}

// Credit takes the nodes that were created up to a time to have some host changes, whatever they show.
func (c *Cluster) Credit(changes HostState, upTo time.Time) {
	for i := range c.Nodes {
		if n := &c.Nodes[i]; !upTo.IsZero() && !n.Created.After(upTo) {
			n.apply(changes)
		}
	}
}

// HostAfter returns the annotation of a node whose task has succeeded, or nil if that stays as it is.
func (r Rollout) HostAfter(n Node) HostState {
	done := r.HostLacks(n)
	if delete(done, containerd); len(done) == 0 {
		return nil
	}
	return n.Host.With(done)
}

func (n Node) lacks(wanted HostState) (lacks HostState) {
	if n.Replaced {
		return nil
	}
	for name, v := range wanted {
		if !n.hasPart(name, v) {
			lacks = lacks.With(HostState{name: v})
		}
	}
	return lacks
}

func (n Node) hasPart(name, wanted string) bool {
	if name != containerd {
		return n.Host[name] != "" && !Below(n.Host[name], wanted)
	}
	text, runs := strings.CutPrefix(n.Runtime, containerd+"://")
	// Packagers add suffixes that are no semantic version, and say nothing of what is newer.
	has, err := version.ParseGeneric(text)
	least, _ := version.ParseGeneric(wanted)
	return !runs || err == nil && least != nil && has.AtLeast(least)
}

// has words what the node has of some parts.
func (n Node) has(parts HostState) HostState {
	state := HostState{}
	for name := range parts {
		state[name] = cmp.Or(n.Host[name], "unknown")
		if name == containerd {
			state[name] = strings.TrimPrefix(n.Runtime, containerd+"://")
		}
	}
	return state
}

// apply changes the host on paper.
func (n *Node) apply(wanted HostState) {
	lacks := n.lacks(wanted)
	if len(lacks) == 0 {
		return
	}
	if n.Host = n.Host.With(lacks); lacks[containerd] != "" {
		n.Runtime = containerd + "://" + lacks[containerd]
	}
}
