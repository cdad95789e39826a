package helm

// Step is the work of a hop on one Helm release.
type Step struct {
	// Service is its name in the platform release.
	Service string
	// Wanted is as for Ensure. Mirror is nil where the mirror is out of reach.
	// For a removal, Chart has only the name of the one that is meant, if that is known.
	Wanted
	Remove, Excluded bool
	// Successor is the service whose Ensure makes this removal. Its step follows in the same stage.
	Successor string
}

// Hop is one release of a route.
type Hop struct {
	// Before holds the updater, the removals and the NodeConfig stage, in that order.
	Before []Step
	// Kubernetes is the cluster's version after the Kubernetes stage, without "v". It is empty if the hop leaves it alone.
	Kubernetes string
	// After holds the Services stage.
	After []Step
}

// Action is what a step does to a Helm release.
type Action string

// Keep means that there is nothing to do, or that the release is left alone.
const (
	Install Action = "Install"
	Upgrade Action = "Upgrade"
	Remove  Action = "Remove"
	Keep    Action = "Keep"
	Unknown Action = "Unknown"
)

// Change is what a step will do.
type Change struct {
	Service string `json:"service"`
	// Release is NAMESPACE/NAME.
	Release string `json:"release"`
	Action  Action `json:"action"`
	// From and To are chart versions.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Note says why the release is left alone, when it is removed, or why the action is not known.
	Note string `json:"note,omitempty"`
	// OwnNames holds the Ref of each of the release's images that the service will pull by its original name.
	OwnNames []string `json:"ownNames,omitempty"`
}
