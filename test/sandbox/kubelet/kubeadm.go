package kubelet

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	kubeadmConfig = "kubeadm-config"
	clusterKey    = "ClusterConfiguration"
)

// clusterConfiguration is the part of kubeadm's configuration that the simulation follows.
type clusterConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	KubernetesVersion string `json:"kubernetesVersion"`
	ImageRepository   string `json:"imageRepository"`
}

func (n *Nodes) writeKubeadmConfig(ctx context.Context, version string) error {
	text, err := yaml.Marshal(clusterConfiguration{
		TypeMeta:          metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: clusterKey},
		KubernetesVersion: "v" + version,
		ImageRepository:   n.opts.Mirror.Repository(),
	})
	if err != nil {
		return err
	}
	config := coreapply.ConfigMap(kubeadmConfig, metav1.NamespaceSystem).WithData(map[string]string{clusterKey: string(text)})
	_, err = n.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, config, asKubelet)
	return err
}

func (n *Nodes) configuredVersion(ctx context.Context) (string, error) {
	object, err := n.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, kubeadmConfig, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	var config clusterConfiguration
	err = yaml.Unmarshal([]byte(object.Data[clusterKey]), &config)
	return strings.TrimPrefix(config.KubernetesVersion, "v"), err
}

// writeMirrorPods publishes the static pods of a control-plane node at version.
func (n *Nodes) writeMirrorPods(ctx context.Context, node *node, version string) error {
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		image := fmt.Sprintf("%s/%s:v%s", n.opts.Mirror.Repository(), component, version)
		pod := coreapply.Pod(component+"-"+node.name, metav1.NamespaceSystem).
			WithLabels(map[string]string{"tier": "control-plane", "component": component}).
			WithAnnotations(map[string]string{corev1.MirrorPodAnnotationKey: component}).
			WithOwnerReferences(metaapply.OwnerReference().
				WithAPIVersion("v1").WithKind("Node").WithName(node.name).WithUID(node.uid).WithController(true)).
			WithSpec(coreapply.PodSpec().
				WithNodeName(node.name).
				WithHostNetwork(true).
				WithTolerations(coreapply.Toleration().WithOperator(corev1.TolerationOpExists)).
				WithContainers(coreapply.Container().WithName(component).WithImage(image)))
		if _, err := n.client.CoreV1().Pods(metav1.NamespaceSystem).Apply(ctx, pod, asKubelet); err != nil {
			return err
		}
	}
	return nil
}
