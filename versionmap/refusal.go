package versionmap

import (
	"fmt"
	"slices"
	"strings"
)

// Reason is the kind of a refusal.
type Reason string

// The reasons for a refusal.
const (
	// InstalledUnknown means that the map does not list the installed version.
	InstalledUnknown Reason = "InstalledUnknown"
	// TargetUnknown means that the map does not list the target.
	TargetUnknown Reason = "TargetUnknown"
	// Downgrade means that the target, or its Kubernetes, is older than the installed release or the floor.
	Downgrade Reason = "Downgrade"
	// Withdrawn means that the publisher has withdrawn the target.
	Withdrawn Reason = "Withdrawn"
	// NoRoute means that no chain of allowed hops ends in the target.
	NoRoute Reason = "NoRoute"
)

// Refusal is the error for a route that cannot be taken.
type Refusal struct {
	Reason Reason
	// Message says why, and what to do.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(reason Reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// target finds the target's node, and refuses one that no route could end in.
func (r *Routes) target(version string) (int, error) {
	v, err := ParseVersion(version)
	if err != nil {
		return 0, refuse(TargetUnknown, "the target %v", err)
	}
	i, ok := r.index(v)
	if v.LessThan(r.floor.version) {
		return 0, refuse(Downgrade, "%s is older than %s, and there is no downgrade; %s", v, r.describeFloor(), r.advice(i))
	}
	if !ok {
		return 0, refuse(TargetUnknown, "%s is not in the version map of channel %s; if it is new, load its bundle and refresh the channel; otherwise %s",
			v, r.channel, r.advice(i))
	}
	switch n := r.nodes[i]; {
	case n.Withdrawn != "" && !n.begun:
		return 0, refuse(Withdrawn, "%s is withdrawn (%s); %s", v, n.Withdrawn, r.advice(i))
	case lowersKubernetes(r.floor, n):
		return 0, refuse(Downgrade, "%s has Kubernetes %s, older than the %s of %s, and there is no downgrade; %s",
			v, n.Kubernetes, r.floor.Kubernetes, r.describeFloor(), r.advice(i))
	}
	return i, nil
}

func (r *Routes) describeFloor() string {
	if r.floor == r.nodes[0] {
		return "the installed " + r.floor.Version
	}
	return r.floor.Version + ", to which an update has begun"
}

// blocker says what keeps the cluster from a node, by finding the rule without which it would get there.
func (r *Routes) blocker(to int) string {
	for _, w := range []waiver{waiveWithdrawn, waiveKubernetes, waiveFloor} {
		if p := r.paths(w)[to]; p != nil {
			return r.firstFault(p)
		}
	}
	n := r.nodes[to]
	if n.From == "" {
		return fmt.Sprintf("the version map gives %s no \"from\", so it is for new clusters only", n.Version)
	}
	return fmt.Sprintf("%s takes updates from %q, and the cluster can reach no such release", n.Version, n.From)
}

func (r *Routes) firstFault(p *path) string {
	from := r.nodes[0]
	for _, hop := range p.hops {
		switch to := r.nodes[hop]; {
		case to.Withdrawn != "" && !to.begun:
			return fmt.Sprintf("it would stop at %s, which is withdrawn (%s)", to.Version, to.Withdrawn)
		case lowersKubernetes(from, to):
			return fmt.Sprintf("the hop from %s to %s would lower Kubernetes from %s to %s", from.Version, to.Version, from.Kubernetes, to.Kubernetes)
		case skipsMinor(from, to):
			return fmt.Sprintf("the hop from %s to %s would take Kubernetes from %s to %s and skip %d.%d",
				from.Version, to.Version, from.Kubernetes, to.Kubernetes, from.kubernetes.Major(), from.kubernetes.Minor()+1)
		case r.belowFloor(to):
			return fmt.Sprintf("it would stop at %s, a step down from %s", to.Version, r.describeFloor())
		default:
			from = to
		}
	}
	return "the version map allows none"
}

// advice names the reachable releases on either side of a place among the nodes.
func (r *Routes) advice(at int) string {
	paths := r.paths(waiveNothing)
	var nearest []string
	for i := at - 1; i > 0 && len(nearest) == 0; i-- {
		if paths[i] != nil {
			nearest = append(nearest, r.nodes[i].Version)
		}
	}
	at = max(at, 1)
	if i := slices.IndexFunc(paths[at:], func(p *path) bool { return p != nil }); i >= 0 {
		nearest = append(nearest, r.nodes[at+i].Version)
	}
	if len(nearest) == 0 {
		return "no newer release can be reached, so ask the publisher for one"
	}
	return "choose a release that can be reached, such as " + strings.Join(nearest, " or ")
}

// neighbours names the releases on either side of a version that the map lacks.
func (r *Routes) neighbours(at int) string {
	var names []string
	for _, n := range r.nodes[max(at-1, 0):min(at+1, len(r.nodes))] {
		names = append(names, n.Version)
	}
	if len(names) == 0 {
		return ""
	}
	return " (nearest: " + strings.Join(names, ", ") + ")"
}
