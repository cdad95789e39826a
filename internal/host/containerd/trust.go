package containerd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// toMirror is the entry of a redirect. containerd reads only the redirected registry's folder for it, so it repeats
// the CAs and client certificates with which the node reaches the mirror under its own name, whoever has set those.
func (h hostsDirs) toMirror(s nodeconfig.Settings) (to nodeconfig.Server) {
	dir, _ := h.dir(s.Mirror.Host)
	if text, err := h.read(filepath.Join(dir, nodeconfig.HostsName)); err == nil && !s.PlainHTTP {
		file, _ := nodeconfig.ParseTable([]byte(text)) // containerd takes nothing from a broken one either.
		inherit(&to, dir, file.At("host", s.Address()))
		inherit(&to, dir, file)
	} else if !s.PlainHTTP {
		to = certificatesIn(dir)
	}
	if ours := filepath.Join(dir, nodeconfig.CAName); s.HasCA() && !slices.Contains(to.CA, ours) {
		to.CA = append(to.CA, ours)
	}
	to.Capabilities, to.OverridePath = nodeconfig.PullOnly, true
	return to
}

// inherit takes the TLS settings that it still lacks from an entry of the hosts.toml in dir.
func inherit(s *nodeconfig.Server, dir string, entry nodeconfig.Table) {
	if len(s.CA) == 0 && !s.SkipVerify {
		s.CA = pathsIn(dir, entry["ca"])
		s.SkipVerify, _ = entry["skip_verify"].(bool)
	}
	if len(s.Client) > 0 {
		return
	}
	clients, isList := entry["client"].([]any)
	if !isList {
		clients = append(clients, entry["client"])
	}
	for _, client := range clients {
		// A certificate without a key file holds its key itself.
		if pair := pathsIn(dir, client); len(pair) > 0 {
			s.Client = append(s.Client, []string{pair[0], pair[len(pair)-1]})
		}
	}
}

// pathsIn reads one path or a list, as written in dir.
func pathsIn(dir string, value any) (paths []string) {
	switch value := value.(type) {
	case string:
		if filepath.IsAbs(value) {
			return []string{value}
		} else if value != "" {
			return []string{filepath.Join(dir, value)}
		}
	case []any:
		for _, item := range value {
			paths = append(paths, pathsIn(dir, item)...)
		}
	}
	return paths
}

// certificatesIn reads a folder as containerd does one without a hosts.toml.
func certificatesIn(dir string) (to nodeconfig.Server) {
	entries, _ := os.ReadDir(dir) // A folder that is absent holds none.
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); filepath.Ext(path) {
		case ".crt":
			to.CA = append(to.CA, path)
		case ".cert":
			key := strings.TrimSuffix(path, ".cert") + ".key"
			if _, err := os.Stat(key); err != nil {
				key = path
			}
			to.Client = append(to.Client, []string{path, key})
		}
	}
	return to
}
