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

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

const (
	// everyHost is the folder that serves the registries that have none of their own.
	everyHost = "_default"

	blockStart = "# BEGIN stm install\n"
	blockEnd   = "# END stm install\n"
)

var ourBlock = regexp.MustCompile(`(?s)# BEGIN stm install\r?\n.*?# END stm install\r?\n?`)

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
			if _, err := os.Stat(dir); err == nil || h.find(filepath.Join(dir, nodeconfig.HostsName)) >= 0 {
				return dir, true
			}
		}
	}
	return filepath.Join(h.roots[0], host), false
}

// point takes the Authorization header that stands for the node's login, if it has one.
func (h hostsDirs) point(s nodeconfig.Settings, authorization string) error {
	own, _ := h.dir(s.Mirror.Host)
	ca := filepath.Join(own, nodeconfig.CAName)
	// Without a hosts.toml, containerd uses every certificate in the folder, as Docker does.
	if s.PlainHTTP || !h.certificatesOnly(own) {
		if err := h.add(own, s.Address(), false, func(nodeconfig.Table) (string, error) { return nodeconfig.Entry(s.Address(), s.Direct(ca)) }); err != nil {
			return err
		}
	}
	if s.HasCA() {
		h.write(change{path: ca, text: s.CA})
	}
	return h.redirectAll(s, authorization, s.Redirected)
}

// redirectAll gives these registries a redirect, and renews those that earlier runs and updates have written.
func (h hostsDirs) redirectAll(s nodeconfig.Settings, authorization string, hosts []string) error {
	to := h.toMirror(s)
	_, catchAll := h.dir(everyHost)
	present := h.leadingTo(s.RedirectAddress())
	// Only an install that brings a login has seen how the mirror takes it.
	basic := s.BasicLogin || s.Username == "" && slices.ContainsFunc(present, func(host string) bool { return h.alwaysLogsIn(host, s.RedirectAddress()) })
	for _, host := range slices.Concat(hosts, present) {
		// A new hosts.toml would switch the administrator's settings off.
		if dir, exists := h.dir(host); exists && !h.certificatesOnly(dir) || !exists && !catchAll {
			err := h.add(dir, s.RedirectAddress(), authorization != "", func(theirs nodeconfig.Table) (string, error) {
				return nodeconfig.RedirectEntries(host, theirs, s.RedirectAddress(), to, authorization, basic)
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
	ours, _ := h.ourEntries(dir)
	for address := range ours {
		if strings.TrimRight(address, "/") == mirror && ours.At(address, "header") == nil {
			return false
		}
	}
	return ours.At(mirror) != nil
}

// ourEntries returns the entries of our block in a folder's hosts.toml, by address, and the text outside the block.
func (h hostsDirs) ourEntries(dir string) (ours nodeconfig.Table, theirs string) {
	text, _ := h.read(filepath.Join(dir, nodeconfig.HostsName))
	block, _ := nodeconfig.ParseTable([]byte(ourBlock.FindString(text)))
	return block.At("host"), ourBlock.ReplaceAllString(text, "")
}

var portableName = regexp.MustCompile(`^(.+)_(\d+)_$`)

// leadingTo returns the registries in whose hosts.toml, if that is valid, an entry of ours has this address.
func (h hostsDirs) leadingTo(address string) (hosts []string) {
	for _, root := range h.roots {
		dirs, _ := os.ReadDir(root) // A folder that is absent holds no entry.
		for _, dir := range dirs {
			ours, theirs := h.ourEntries(filepath.Join(root, dir.Name()))
			if _, err := nodeconfig.ParseTable([]byte(theirs)); err == nil && ours.At(address) != nil && dir.Name() != everyHost {
				hosts = append(hosts, portableName.ReplaceAllString(dir.Name(), "$1:$2"))
			}
		}
	}
	return hosts
}

func (h hostsDirs) certificatesOnly(dir string) bool {
	if _, err := h.read(filepath.Join(dir, nodeconfig.HostsName)); err == nil {
		return false
	}
	found := certificatesIn(dir)
	return len(found.CA)+len(found.Client) > 0
}

// add puts our entries after the administrator's, unless theirs lead to the same address.
func (h hostsDirs) add(dir, address string, private bool, ours func(theirs nodeconfig.Table) (string, error)) error {
	name := filepath.Join(dir, nodeconfig.HostsName)
	text, err := h.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	theirs := ourBlock.ReplaceAllString(text, "")
	parsed, err := nodeconfig.ParseTable([]byte(theirs))
	if err != nil {
		return fmt.Errorf("%s is not valid TOML; correct it", name)
	}
	if parsed.At("host", address) != nil || parsed.Text("server") == address && parsed["override_path"] == true {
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
