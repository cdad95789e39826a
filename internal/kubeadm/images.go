package kubeadm

import (
	"cmp"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/host"
)

const defaultRepository = "registry.k8s.io"

// Images returns the release's images that a node will run, under the names that kubeadm gives them in this cluster.
func (c Config) Images(k *bundle.Kubernetes, n Node) []host.Image {
	var images []host.Image
	for _, image := range k.Images {
		if repository, needed := c.repositoryOf(image.Path, n); needed {
			images = append(images, host.Image{Ref: repository + "/" + image.Path + ":" + image.Tag, Digest: image.Digest})
		}
	}
	return images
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
