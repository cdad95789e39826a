package kubelet

import (
	"context"
	"errors"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"
)

const (
	kubeadmConfig = "kubeadm-config"
	clusterKey    = "ClusterConfiguration"
	kubeletConfig = "kubelet-config"
	kubeletKey    = "kubelet"
)

var versionLine = regexp.MustCompile(`(?m)^kubernetesVersion:.*$`)

// clusterConfiguration is the part of kubeadm's configuration that the simulation follows.
type clusterConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	KubernetesVersion string `json:"kubernetesVersion"`
	ImageRepository   string `json:"imageRepository"`
	APIServer         extras `json:"apiServer,omitzero"`
	ControllerManager extras `json:"controllerManager,omitzero"`
	Scheduler         extras `json:"scheduler,omitzero"`
	Etcd              struct {
		Local extras `json:"local"`
	} `json:"etcd,omitzero"`
}

type extras struct {
	ExtraArgs []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"extraArgs"`
}

func kubeadmSettings() *kubeletconfig.KubeletConfiguration {
	return &kubeletconfig.KubeletConfiguration{
		TypeMeta:           metav1.TypeMeta{APIVersion: kubeletconfig.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		CgroupDriver:       "systemd",
		ClusterDNS:         []string{"10.96.0.10"},
		ClusterDomain:      "cluster.local",
		RotateCertificates: true,
		StaticPodPath:      "/etc/kubernetes/manifests",
	}
}

// createConfigMaps leaves what "kubeadm init" does.
func (n *Nodes) createConfigMaps(ctx context.Context) error {
	return errors.Join(
		createConfig(ctx, n, kubeletConfig, kubeletKey, kubeadmSettings()),
		createConfig(ctx, n, kubeadmConfig, clusterKey, &clusterConfiguration{
			TypeMeta:          metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: clusterKey},
			KubernetesVersion: "v" + n.opts.Version,
			ImageRepository:   n.opts.Mirror.Repository(),
		}),
	)
}

// writeKubeadmConfig records the version, and keeps whatever else the administrator has set.
func (n *Nodes) writeKubeadmConfig(ctx context.Context, version string) error {
	configMaps := n.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := configMaps.Get(ctx, kubeadmConfig, metav1.GetOptions{})
		if err != nil {
			return err
		}
		object.Data[clusterKey] = versionLine.ReplaceAllLiteralString(object.Data[clusterKey], "kubernetesVersion: v"+version)
		_, err = configMaps.Update(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

// ConfiguredVersion returns the version in kubeadm-config, such as "1.33.4".
func (n *Nodes) ConfiguredVersion(ctx context.Context) (string, error) {
	config, err := readConfig[clusterConfiguration](ctx, n, kubeadmConfig, clusterKey)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(config.KubernetesVersion, "v"), nil
}

func createConfig[T any](ctx context.Context, n *Nodes, name, key string, config *T) error {
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{key: string(text)}}
	_, err = n.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, object, metav1.CreateOptions{})
	return err
}

func readConfig[T any](ctx context.Context, n *Nodes, name, key string) (*T, error) {
	object, err := n.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config := new(T)
	return config, yaml.Unmarshal([]byte(object.Data[key]), config)
}
