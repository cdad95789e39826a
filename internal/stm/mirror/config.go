package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// NodeAccess says how nodes reach the mirror.
type NodeAccess struct {
	PlainHTTP bool
	// CA is PEM. Its certificates are copied into the settings.
	CA []byte
	// CertFile and KeyFile are paths on the nodes. A private key is never copied.
	CertFile, KeyFile string
	// NoFallback keeps nodes from asking an image's own registry at all.
	NoFallback bool
}

// NodeConfig is the settings with which nodes pull from a mirror.
type NodeConfig struct {
	// ImageRepository is the value for kubeadm.
	ImageRepository string `json:"imageRepository"`
	// SandboxImage is the pause image of the newest release, which containerd names in its own settings.
	SandboxImage string `json:"sandboxImage,omitempty"`
	// Redirected lists the registries whose images containerd will ask the mirror for.
	Redirected []string   `json:"redirected"`
	Unserved   []Unserved `json:"unserved"`
	Files      []File     `json:"files"`
	// SignaturesChecked is false if the releases were read without keys.
	SignaturesChecked bool `json:"signaturesChecked"`
}

// Unserved is an image that a redirect cannot serve, as the mirror has it at another path.
type Unserved struct {
	Ref string `json:"ref"`
	// Use is its name in the mirror.
	Use string `json:"use"`
}

// NodeConfig makes the settings for the images of every release. With keys, all releases must be trusted.
func (m *Mirror) NodeConfig(ctx context.Context, keys bundle.Keys, access NodeAccess) (*NodeConfig, error) {
	releases, err := m.releases(ctx, keys)
	if err != nil {
		return nil, err
	}
	for _, r := range releases {
		if r.fault != nil && len(keys) > 0 {
			return nil, r.fault
		} else if r.content == nil {
			return nil, fmt.Errorf("release %s in %s cannot be read; stm mirror verify tells why", r.version, m.location())
		}
	}
	config, err := planNodeConfig(m.client.Location(), releases, access)
	if err != nil {
		return nil, err
	}
	config.SignaturesChecked = len(keys) > 0
	return config, nil
}

// planNodeConfig takes the releases oldest first.
func planNodeConfig(mirror registry.Location, releases []release, access NodeAccess) (*NodeConfig, error) {
	config := &NodeConfig{ImageRepository: mirror.String(), Unserved: []Unserved{}}
	hosts := map[string]bool{}
	for _, r := range releases {
		for _, image := range slices.Concat(r.content.Images, r.kubeadmImages()) {
			if err := config.addImage(mirror, image, hosts); err != nil {
				return nil, fmt.Errorf("release %s: %w", r.version, err)
			}
		}
		if i := slices.IndexFunc(r.kubeadmImages(), func(image bundle.Image) bool { return image.Path == "pause" }); i >= 0 {
			config.SandboxImage = mirror.String() + "/" + r.kubeadmImages()[i].Reference()
		}
	}
	slices.SortFunc(config.Unserved, func(a, b Unserved) int { return cmp.Or(cmp.Compare(a.Ref, b.Ref), cmp.Compare(a.Use, b.Use)) })
	config.Unserved = slices.Compact(config.Unserved)
	config.Redirected = append([]string{}, slices.Sorted(maps.Keys(hosts))...)
	var err error
	config.Files, err = nodeFiles(mirror, config.Redirected, access)
	return config, err
}

func (c *NodeConfig) addImage(mirror registry.Location, image bundle.Image, hosts map[string]bool) error {
	// The grammar of references is what makes a host safe to use as a folder's name.
	ref, err := reference.ParseNamed(image.Ref)
	if err != nil {
		return fmt.Errorf("image %.200q: %w", image.Ref, err)
	}
	if !registry.ValidPath(image.Path) || image.Tag != "" && !registry.ValidTag(image.Tag) {
		return fmt.Errorf("image %s: %.200q is not a valid name in a registry", image.Ref, image.Reference())
	}
	asked := reference.Path(ref)
	// The mirror's own host has one file, which cannot both add the prefix and leave it out.
	if host := reference.Domain(ref); host != mirror.Host {
		hosts[host], asked = true, path.Join(mirror.Prefix, asked)
	}
	if asked != path.Join(mirror.Prefix, image.Path) {
		c.Unserved = append(c.Unserved, Unserved{Ref: image.Ref, Use: mirror.String() + "/" + image.Reference()})
	}
	return nil
}

// NodeConfigFor makes the settings for the images of one release.
func NodeConfigFor(mirror registry.Location, r *bundle.Release, access NodeAccess) (*NodeConfig, error) {
	return planNodeConfig(mirror, []release{{version: r.Version, content: r}}, access)
}

// Certificates returns the certificates of a PEM text, and nothing else that it holds, such as the CA's key.
func Certificates(text []byte) string {
	return strings.Join(safetext.PEMBlocks(text, "CERTIFICATE"), "")
}
