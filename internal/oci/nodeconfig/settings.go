// Package nodeconfig says how a node's containerd is to reach a mirror: what a node pod is asked and answers, and the text of hosts.toml.
// It touches no host.
package nodeconfig

import (
	"path"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

const (
	// Command is the subcommand of updater that the pods of stm install run.
	Command = "point-containerd"
	// RedirectCommand is the one that adds redirects in an update.
	RedirectCommand = "redirect-containerd"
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

// Address is the URL of the mirror's registry.
func (s Settings) Address() string {
	if s.PlainHTTP {
		return "http://" + s.Mirror.Host
	}
	return "https://" + s.Mirror.Host
}

// RedirectAddress is the URL that stands for a redirected registry's /v2.
func (s Settings) RedirectAddress() string { return s.Address() + path.Join("/v2", s.Mirror.Prefix) }

// HasCA is true if the node needs the CA.
func (s Settings) HasCA() bool { return s.CA != "" && !s.PlainHTTP }

// RedirectsVariable names the environment variable that holds the JSON of the Redirects.
const RedirectsVariable = "MIRROR_REDIRECTS"

// Redirects asks a node that stm install has set up to look for the images of more registries in the same mirror.
// It also renews the redirects that the node has, which with updater 0.1.0 asked the mirror for tags first.
type Redirects struct {
	Mirror     registry.Location `json:"mirror"`
	PlainHTTP  bool              `json:"plainHTTP,omitempty"`
	Registries []string          `json:"registries"`
	DryRun     bool              `json:"dryRun,omitempty"`
}

// Redirected says what was done to a node, or would be. Its JSON is the pod's termination message.
type Redirected struct {
	// SetUp is false if stm install has not pointed the node at this mirror. It is then left alone.
	SetUp bool `json:"setUp"`
	// Added names the registries that had no redirect, and Left those for which the administrator has settings.
	Added []string `json:"added,omitempty"`
	Left  []string `json:"left,omitempty"`
}
