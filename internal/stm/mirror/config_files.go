package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// KubeadmFile holds the part of kubeadm's ClusterConfiguration that names the mirror.
const KubeadmFile = "kubeadm.yaml"

// ErrFileDiffers means that a file of the settings exists with other content.
var ErrFileDiffers = errors.New("would change")

// File is one file of the settings.
type File struct {
	// Path is relative to containerd's certs.d, with slashes.
	Path string `json:"path"`
	// State is "created", "replaced" or "unchanged" once the file is written.
	State string `json:"state"`
	data  []byte
}

// hostsFile is a hosts.toml that leads to one server alone.
type hostsFile struct {
	Server       string     `toml:"server"`
	Capabilities []string   `toml:"capabilities,omitempty"`
	OverridePath bool       `toml:"override_path,omitempty"`
	CA           string     `toml:"ca,omitempty"`
	Client       [][]string `toml:"client,omitempty"`
	// Hosts is empty, but containerd 1.6 rejects a file without this table.
	Hosts struct{} `toml:"host"`
}

func (f hostsFile) text() (string, error) {
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(f)
	return text.String(), err
}

func nodeFiles(mirror registry.Location, upstreams []string, access NodeAccess) ([]File, error) {
	var files []File
	address, direct := url.URL{Scheme: "http", Host: mirror.Host}, hostsFile{}
	if !access.PlainHTTP {
		address.Scheme = "https"
		if ca := Certificates(access.CA); ca != "" {
			// containerd reads a relative path from the file's own folder, so the settings can lie anywhere.
			files, direct.CA = append(files, File{Path: mirror.Host + "/ca.crt", data: []byte(ca)}), "../"+mirror.Host+"/ca.crt"
		}
		if access.CertFile != "" {
			direct.Client = [][]string{{access.CertFile, access.KeyFile}}
		}
	}
	direct.Server = address.String()
	for _, host := range append([]string{mirror.Host}, upstreams...) {
		text, err := direct.text()
		if host != mirror.Host {
			text, err = redirect(host, mirror.Prefix, direct, access.NoFallback)
		}
		if err != nil {
			return nil, fmt.Errorf("write the settings for %s: %w", host, err)
		}
		files = append(files, File{Path: host + "/hosts.toml", data: []byte(text)})
	}
	kubeadm, err := yaml.Marshal(map[string]string{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "imageRepository": mirror.String()})
	return append(files, File{Path: KubeadmFile, data: kubeadm}), err
}

func redirect(host, prefix string, to hostsFile, noFallback bool) (string, error) {
	to.Server += path.Join("/v2", prefix)
	if noFallback {
		to.Capabilities, to.OverridePath = []string{"pull", "resolve"}, true
		return to.text()
	}
	return nodeconfig.Redirect(host, to.Server, to.CA, to.Client)
}

// Write puts the files below dir. Unless overwrite is set, it writes none if one exists with other content.
func (c *NodeConfig) Write(dir string, overwrite bool) error {
	var differing []string
	for i := range c.Files {
		file := &c.Files[i]
		if err := file.compare(dir); err != nil {
			return err
		}
		if file.State == "replaced" {
			differing = append(differing, filepath.Join(dir, file.Path))
		}
	}
	if len(differing) > 0 && !overwrite {
		return fmt.Errorf("nothing was written, as that %w %s", ErrFileDiffers, strings.Join(differing, ", "))
	}
	for _, file := range c.Files {
		if err := file.write(dir); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) compare(dir string) error {
	if runtime.GOOS == "windows" && strings.Contains(f.Path, ":") {
		return fmt.Errorf("no file can be named %q on Windows; run this command on Linux or macOS", f.Path)
	} else if !fs.ValidPath(f.Path) || !filepath.IsLocal(f.Path) {
		return fmt.Errorf("%q cannot be a file below %s", f.Path, dir)
	}
	switch present, err := os.ReadFile(filepath.Join(dir, f.Path)); {
	case errors.Is(err, fs.ErrNotExist):
		f.State = "created"
	case err != nil:
		return err
	case bytes.Equal(present, f.data):
		f.State = "unchanged"
	default:
		f.State = "replaced"
	}
	return nil
}

func (f *File) write(dir string) error {
	if f.State == "unchanged" {
		return nil
	}
	name := filepath.Join(dir, f.Path)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// containerd reads these files anew for every pull.
	return atomicfile.WriteBytes(name, 0o644, f.data)
}
