package containerd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	hostsName = "hosts.toml"
	caName    = "ca.crt"
	// everyHost is the folder that serves the registries that have none of their own.
	everyHost = "_default"

	blockStart = "# BEGIN stm install\n"
	blockEnd   = "# END stm install\n"
)

var ourBlock = regexp.MustCompile(`(?s)# BEGIN stm install\r?\n.*?# END stm install\r?\n?`)

// server is an entry of hosts.toml.
type server struct {
	Capabilities []string          `toml:"capabilities,omitempty"`
	OverridePath bool              `toml:"override_path,omitempty"`
	CA           caFiles           `toml:"ca,omitempty"`
	Client       [][]string        `toml:"client,omitempty"`
	SkipVerify   bool              `toml:"skip_verify,omitempty"`
	DialTimeout  string            `toml:"dial_timeout,omitempty"`
	Header       map[string]string `toml:"header,omitempty"`
}

var pullOnly = []string{"pull", "resolve"}

// entry can be appended to any hosts.toml. containerd tries the entries in their order, then the registry itself.
func entry[T server | table](address string, to T) (string, error) {
	text, err := encode(map[string]map[string]T{"host": {address: to}})
	return strings.TrimPrefix(text, "[host]\n"), err
}

// direct leads to the mirror under its own name.
func (s Settings) direct(ca string) server {
	if !s.hasCA() {
		ca = ""
	}
	return server{CA: caFile(ca)}
}

// HostsDir returns the files, by name, of a folder with which ctr reaches the mirror. Unlike containerd's
// own, they hold the Authorization header, as ctr takes a password only as an argument.
func (s Settings) HostsDir(authorization string) (map[string]string, error) {
	to := s.direct(caName)
	if authorization != "" {
		to.Header = map[string]string{"Authorization": authorization}
	}
	text, err := entry(s.address(), to)
	return map[string]string{hostsName: text, caName: s.CA}, err
}

// hostsDirs are the folders of containerd's config_path.
type hostsDirs struct {
	*draft
	roots []string
}

// dir returns the folder in which containerd finds a registry's settings, or else the one to make.
func (h hostsDirs) dir(host string) (dir string, exists bool) {
	portable := host
	if i := strings.LastIndex(host, ":"); i > 0 {
		portable = host[:i] + "_" + host[i+1:] + "_"
	}
	for _, root := range h.roots {
		for _, name := range []string{portable, host} {
			dir = filepath.Join(root, name)
			if _, err := os.Stat(dir); err == nil || h.find(filepath.Join(dir, hostsName)) >= 0 {
				return dir, true
			}
		}
	}
	return filepath.Join(h.roots[0], host), false
}

// point takes the Authorization header that stands for the node's login, if it has one.
func (h hostsDirs) point(s Settings, authorization string) error {
	own, _ := h.dir(s.Mirror.Host)
	ca := filepath.Join(own, caName)
	// Without a hosts.toml, containerd uses every certificate in the folder, as Docker does.
	if s.PlainHTTP || !h.certificatesOnly(own) {
		if err := h.add(own, s.address(), false, func(table) (string, error) { return entry(s.address(), s.direct(ca)) }); err != nil {
			return err
		}
	}
	if s.hasCA() {
		h.write(change{path: ca, text: s.CA})
	}
	return h.redirectAll(s, authorization, s.Redirected)
}

// redirectAll gives these registries a redirect, and renews those that earlier runs and updates have written.
func (h hostsDirs) redirectAll(s Settings, authorization string, hosts []string) error {
	to := h.toMirror(s)
	_, catchAll := h.dir(everyHost)
	present := h.leadingTo(s.redirectAddress())
	// Only an install that brings a login has seen how the mirror takes it.
	basic := s.BasicLogin || s.Username == "" && slices.ContainsFunc(present, func(host string) bool { return h.alwaysLogsIn(host, s.redirectAddress()) })
	for _, host := range slices.Concat(hosts, present) {
		// A new hosts.toml would switch the administrator's settings off.
		if dir, exists := h.dir(host); exists && !h.certificatesOnly(dir) || !exists && !catchAll {
			err := h.add(dir, s.redirectAddress(), authorization != "", func(theirs table) (string, error) {
				return redirectEntries(host, theirs, s.redirectAddress(), to, authorization, basic)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// alwaysLogsIn is true if each of our entries for the mirror in a registry's hosts.toml has a header.
func (h hostsDirs) alwaysLogsIn(host, mirror string) bool {
	dir, _ := h.dir(host)
	text, _ := h.read(filepath.Join(dir, hostsName))
	ours, _ := parseTable([]byte(ourBlock.FindString(text)))
	for address := range ours.at("host") {
		if strings.TrimRight(address, "/") == mirror && ours.at("host", address, "header") == nil {
			return false
		}
	}
	return ours.at("host", mirror) != nil
}

var portableName = regexp.MustCompile(`^(.+)_(\d+)_$`)

// leadingTo returns the registries in whose hosts.toml, if that is valid, an entry of ours has this address.
func (h hostsDirs) leadingTo(address string) (hosts []string) {
	for _, root := range h.roots {
		dirs, _ := os.ReadDir(root) // A folder that is absent holds no entry.
		for _, dir := range dirs {
			text, _ := h.read(filepath.Join(root, dir.Name(), hostsName))
			ours, _ := parseTable([]byte(ourBlock.FindString(text)))
			if _, err := parseTable([]byte(ourBlock.ReplaceAllString(text, ""))); err == nil && ours.at("host", address) != nil && dir.Name() != everyHost {
				hosts = append(hosts, portableName.ReplaceAllString(dir.Name(), "$1:$2"))
			}
		}
	}
	return hosts
}

func (h hostsDirs) certificatesOnly(dir string) bool {
	if _, err := h.read(filepath.Join(dir, hostsName)); err == nil {
		return false
	}
	found := certificatesIn(dir)
	return len(found.CA)+len(found.Client) > 0
}

// add puts our entries after the administrator's, unless theirs lead to the same address.
func (h hostsDirs) add(dir, address string, private bool, ours func(theirs table) (string, error)) error {
	name := filepath.Join(dir, hostsName)
	text, err := h.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	theirs := ourBlock.ReplaceAllString(text, "")
	parsed, err := parseTable([]byte(theirs))
	if err != nil {
		return fmt.Errorf("%s is not valid TOML; correct it", name)
	}
	if parsed.at("host", address) != nil || parsed.text("server") == address && parsed["override_path"] == true {
		h.write(change{path: name, text: theirs})
		return nil
	}
	added, err := ours(parsed)
	if block := blockStart + added + blockEnd; !strings.Contains(text, block) {
		if theirs != "" && !strings.HasSuffix(theirs, "\n") {
			theirs += "\n"
		}
		h.write(change{path: name, text: theirs + block, private: private})
	}
	return err
}
