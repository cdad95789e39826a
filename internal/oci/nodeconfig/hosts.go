package nodeconfig

import (
	"encoding/json"
	"strings"
)

// The files in a registry's folder.
const (
	HostsName = "hosts.toml"
	CAName    = "ca.crt"
)

// Server is an entry of hosts.toml.
type Server struct {
	Capabilities []string          `toml:"capabilities,omitempty"`
	OverridePath bool              `toml:"override_path,omitempty"`
	CA           CAFiles           `toml:"ca,omitempty"`
	Client       [][]string        `toml:"client,omitempty"`
	SkipVerify   bool              `toml:"skip_verify,omitempty"`
	DialTimeout  string            `toml:"dial_timeout,omitempty"`
	Header       map[string]string `toml:"header,omitempty"`
}

// PullOnly are the capabilities of a host that is never pushed to.
var PullOnly = []string{"pull", "resolve"}

// Entry can be appended to any hosts.toml. containerd tries the entries in their order, then the registry itself.
func Entry[T Server | Table](address string, to T) (string, error) {
	text, err := Encode(map[string]map[string]T{"host": {address: to}})
	return strings.TrimPrefix(text, "[host]\n"), err
}

// Direct leads to the mirror under its own name.
func (s Settings) Direct(ca string) Server {
	if !s.HasCA() {
		ca = ""
	}
	return Server{CA: CAFile(ca)}
}

// HostsDir returns the files, by name, of a folder with which ctr reaches the mirror. Unlike containerd's
// own, they hold the Authorization header, as ctr takes a password only as an argument.
func (s Settings) HostsDir(authorization string) (map[string]string, error) {
	to := s.Direct(CAName)
	if authorization != "" {
		to.Header = map[string]string{"Authorization": authorization}
	}
	text, err := Entry(s.Address(), to)
	return map[string]string{HostsName: text, CAName: s.CA}, err
}

// CAFiles is the ca of an entry, which containerd takes as one path or as a list.
type CAFiles []string

// CAFile is the ca of an entry that has one file, or none.
func CAFile(path string) CAFiles {
	if path == "" {
		return nil
	}
	return CAFiles{path}
}

// MarshalTOML relies on JSON's strings and lists being TOML's too.
func (c CAFiles) MarshalTOML() ([]byte, error) {
	if len(c) == 1 {
		return json.Marshal(c[0])
	}
	return json.Marshal([]string(c))
}
