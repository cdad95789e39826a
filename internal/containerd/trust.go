package containerd

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// caFiles is the ca of an entry, which containerd takes as one path or as a list.
type caFiles []string

func caFile(path string) caFiles {
	if path == "" {
		return nil
	}
	return caFiles{path}
}

// MarshalTOML relies on JSON's strings and lists being TOML's too.
func (c caFiles) MarshalTOML() ([]byte, error) {
	if len(c) == 1 {
		return json.Marshal(c[0])
	}
	return json.Marshal([]string(c))
}

// toMirror is the entry of a redirect. containerd reads only the redirected registry's folder for it, so it repeats
// the CAs and client certificates with which the node reaches the mirror under its own name, whoever has set those.
func (h hostsDirs) toMirror(s Settings) (to server) {
	dir, _ := h.dir(s.Mirror.Host)
	if text, err := h.read(filepath.Join(dir, hostsName)); err == nil && !s.PlainHTTP {
		file, _ := parseTable([]byte(text)) // containerd takes nothing from a broken one either.
		to.inherit(dir, file.at("host", s.address()))
		to.inherit(dir, file)
	} else if !s.PlainHTTP {
		to = certificatesIn(dir)
	}
	if ours := filepath.Join(dir, caName); s.hasCA() && !slices.Contains(to.CA, ours) {
		to.CA = append(to.CA, ours)
	}
	to.Capabilities, to.OverridePath = pullOnly, true
	return to
}

// inherit takes the TLS settings that it still lacks from an entry of the hosts.toml in dir.
func (s *server) inherit(dir string, entry table) {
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
func certificatesIn(dir string) (to server) {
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
