package manager

import (
	"fmt"
	"os"

	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

// Self is what the chart tells the updater about itself.
type Self struct {
	Pod         string
	HelmRelease string
	// Version is that of the chart.
	Version string
	Image   string
	// ReleaseDigest is the platform release that installed this updater. It is empty after a helm install.
	ReleaseDigest string
	Seed          Seed
}

// Seed holds the chart's values for the objects that the updater creates.
type Seed struct {
	PlatformVersion string                       `json:"platformVersion"`
	Channel         v1.ShturvalUpdateChannelSpec `json:"channel"`
	Update          v1.ShturvalUpdateSpec        `json:"update"`
}

// SelfFromEnvironment reads the variables that the chart sets.
func SelfFromEnvironment() (Self, error) {
	self := Self{ReleaseDigest: os.Getenv("UPDATER_RELEASE_DIGEST")}
	var seed string
	for _, variable := range []struct {
		name string
		into *string
	}{
		{"POD_NAME", &self.Pod},
		{"UPDATER_HELM_RELEASE", &self.HelmRelease},
		{"UPDATER_VERSION", &self.Version},
		{"UPDATER_IMAGE", &self.Image},
		{"UPDATER_SEED", &seed},
	} {
		if *variable.into = os.Getenv(variable.name); *variable.into == "" {
			return Self{}, fmt.Errorf("%s is not set; the updater runs from its Helm chart", variable.name)
		}
	}
	if err := yaml.UnmarshalStrict([]byte(seed), &self.Seed); err != nil {
		return Self{}, fmt.Errorf("the chart's channel or update values: %w", err)
	}
	return self, nil
}

// NodePods returns the template of the pods that bring a cluster's nodes to a release's Kubernetes.
func (s Self) NodePods(cluster *kubeadm.Cluster, u *v1.ShturvalUpdate, ch v1.ShturvalUpdateChannelSpec, k *bundle.Kubernetes) (nodepod.Template, error) {
	rollout, err := cluster.Toward(k)
	return nodepod.Template{Image: s.Image, Channel: ch, Settings: u.Spec.Kubeadm, Kubernetes: k, Rollout: rollout}, err
}
