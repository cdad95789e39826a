package releasefile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

// ForKubernetes is the For of an image that only the release's Kubernetes version needs.
const ForKubernetes = "kubernetes"

// OfficialRepository is kubeadm's default for all its images. It keeps CoreDNS one level further down.
const OfficialRepository = "registry.k8s.io"

// Source returns the repository that one of kubeadm's images, such as "etcd", is fetched from, or "" for the official one.
func (k *Kubernetes) Source(component string) string {
	own := map[string]string{"coredns": k.DNSImageRepository, "etcd": k.EtcdImageRepository}
	if repository := cmp.Or(own[component], k.ImageRepository); repository != "" && repository != OfficialRepository {
		return repository + "/" + component
	}
	return ""
}

func (k *Kubernetes) checkRepositories() error {
	for _, repository := range []string{k.ImageRepository, k.DNSImageRepository, k.EtcdImageRepository} {
		if _, err := reference.ParseNormalizedNamed(repository + "/pause"); err != nil && repository != "" {
			return fmt.Errorf("kubernetes: %q is not an image repository; write it as kubeadm does, such as registry.example.com/k8s", redact.Address(repository))
		}
	}
	return nil
}

var platformName = regexp.MustCompile(`^linux/[a-z0-9]+$`)

// ValidPlatform reports whether text has the form of "linux/amd64".
func ValidPlatform(text string) bool { return platformName.MatchString(text) }

func (k *Kubernetes) checkPlatforms() error {
	if len(k.Platforms) > 0 && len(k.Programs) > 0 {
		return errors.New("kubernetes has both platforms and programs; drop platforms, as programs names its own")
	}
	for _, platform := range k.Platforms {
		if !ValidPlatform(platform) {
			return fmt.Errorf("kubernetes.platforms: %q is not a platform such as linux/amd64", platform)
		}
	}
	return atMost("kubernetes.platforms", len(k.Platforms), maxPlatforms)
}
