// Package containerd points a node's containerd at a mirror. It keeps the administrator's settings, restarts
// containerd only for a change that needs it, and puts the old files back unless the node can then pull.
package containerd

import (
	"path"

	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// SettingsVariable names the environment variable that holds the JSON of the Settings.
const SettingsVariable = "MIRROR_SETTINGS"

// Settings say how a node reaches the mirror. They hold a password, and so travel in a Secret.
type Settings struct {
	Mirror    registry.Location `json:"mirror"`
	PlainHTTP bool              `json:"plainHTTP,omitempty"`
	// CA holds PEM certificates.
	CA       string `json:"ca,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// BasicLogin is true if the mirror takes that login as it is, with no token.
	BasicLogin bool `json:"basicLogin,omitempty"`
	// DropLogin removes the login that the node has for the mirror. An empty Username alone leaves it.
	DropLogin bool `json:"dropLogin,omitempty"`
	// Redirected lists the registries whose images containerd asks the mirror for.
	Redirected []string `json:"redirected,omitempty"`
	// SandboxImage is empty to leave the node's own.
	SandboxImage string `json:"sandboxImage,omitempty"`
	// Proof is an image in the mirror that the node must be able to pull.
	Proof string `json:"proof"`
}

// Result says what was done to a node. Its JSON is the pod's termination message.
type Result struct {
	// Changed counts the files that were written.
	Changed   int  `json:"changed"`
	Restarted bool `json:"restarted"`
	// Backup is the folder on the node that holds the files as they were.
	Backup string `json:"backup,omitempty"`
	// NoLogin answers DropLogin, which updater 0.1.0 passes over.
	NoLogin bool `json:"noLogin,omitempty"`
}

func (s Settings) address() string {
	if s.PlainHTTP {
		return "http://" + s.Mirror.Host
	}
	return "https://" + s.Mirror.Host
}

func (s Settings) redirectAddress() string { return s.address() + path.Join("/v2", s.Mirror.Prefix) }

func (s Settings) hasCA() bool { return s.CA != "" && !s.PlainHTTP }
