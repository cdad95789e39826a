package kubeadm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const defaultRepository = "registry.k8s.io"

// Images returns the release's images that a node will run, under the names that kubeadm gives them in this cluster.
func (c Config) Images(k *bundle.Kubernetes, n Node) []hosttask.Image {
	var images []hosttask.Image
	for _, image := range k.Images {
		if repository, needed := c.repositoryOf(image.Path, n); needed {
			images = append(images, hosttask.Image{Ref: repository + "/" + image.Path + ":" + image.Tag, Digest: image.Digest})
		}
	}
	return images
}

// PlatformsOf lists the platforms of the nodes that will run one of kubeadm's images.
func (c *Cluster) PlatformsOf(image bundle.Image) []string {
	platforms := map[string]bool{}
	for _, n := range c.Nodes {
		if _, needed := c.Config.repositoryOf(image.Path, n); needed {
			platforms[n.Platform] = true
		}
	}
	return slices.Sorted(maps.Keys(platforms))
}

// RepositorySetting is a field of the configuration that says where images are pulled from.
type RepositorySetting struct{ Field, Repository string }

// Repositories lists the settings under which kubeadm will pull an image of the release.
func (c Config) Repositories() []RepositorySetting {
	settings := []RepositorySetting{{"imageRepository", cmp.Or(c.ImageRepository, defaultRepository)}}
	for _, own := range []struct{ component, field, repository string }{
		{"coredns", "dns.imageRepository", c.DNS.ImageRepository}, {"etcd", "etcd.local.imageRepository", c.Etcd.Local.ImageRepository},
	} {
		if _, needed := c.repositoryOf(own.component, Node{ControlPlane: true}); needed && own.repository != "" {
			settings = append(settings, RepositorySetting{own.field, own.repository})
		}
	}
	return settings
}

// repositoryOf follows kubeadm's naming. An image whose tag the administrator has pinned is not the release's.
func (c Config) repositoryOf(component string, n Node) (repository string, needed bool) {
	repository = cmp.Or(c.ImageRepository, defaultRepository)
	switch component {
	case "pause":
		return repository, true
	case "kube-proxy":
		return repository, !c.Proxy.Disabled
	case "coredns":
		if repository = cmp.Or(c.DNS.ImageRepository, repository); repository == defaultRepository {
			repository += "/coredns"
		}
		return repository, !c.DNS.Disabled && c.DNS.ImageTag == ""
	case "etcd":
		return cmp.Or(c.Etcd.Local.ImageRepository, repository), n.ControlPlane && c.Etcd.External == nil && c.Etcd.Local.ImageTag == ""
	default:
		return repository, n.ControlPlane
	}
}

// Repository returns the full name, without a tag, under which kubeadm pulls a component, and
// whether kubeadm chooses its version.
func (c Config) Repository(component string) (name string, managed bool) {
	repository, managed := c.repositoryOf(component, Node{ControlPlane: true})
	return repository + "/" + component, managed
}
