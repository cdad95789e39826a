package hostcheck

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
)

const endpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"

func (c *checker) checkStaticPods(ctx context.Context) {
	if !slices.ContainsFunc(c.Nodes, func(n kubeadm.Node) bool { return n.ControlPlane }) {
		return
	}
	config := readConfig[clusterConfig](ctx, c, "kubeadm-config", "ClusterConfiguration", v1.CheckStaticPods)
	if config == nil {
		return
	}
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "tier=control-plane"})
	if err != nil {
		c.found.general.Unread("Pods in kube-system", err, v1.CheckStaticPods)
		return
	}
	for _, node := range c.Nodes {
		if node.ControlPlane {
			c.checkControlPlane(node.Name, config, mirrorPods(pods.Items, node.Name))
		}
	}
}

// mirrorPods returns those of a node by component.
func mirrorPods(pods []corev1.Pod, node string) map[string]corev1.Pod {
	mirrors := map[string]corev1.Pod{}
	for _, pod := range pods {
		if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static && pod.Spec.NodeName == node {
			mirrors[pod.Labels["component"]] = pod
		}
	}
	return mirrors
}

func (c *checker) checkControlPlane(node string, config *clusterConfig, pods map[string]corev1.Pod) {
	for _, component := range config.components(pods["kube-apiserver"].Annotations[endpointAnnotation]) {
		if pod, ok := pods[component.name]; ok {
			c.reportEdits(node, component, component.edits(pod.Spec))
		} else {
			c.found.unknown(node, v1.CheckStaticPods, "the API server has no mirror pod of "+component.name)
		}
	}
}

func (c *checker) reportEdits(node string, component component, found edits) {
	const patch = "a patch on each control plane, in a folder that spec.kubeadm.patchesDir names"
	place := func(field string) string {
		return fmt.Sprintf("%s.%s of the ClusterConfiguration in ConfigMap kube-system/kubeadm-config", component.section, field)
	}
	volumes := place("extraVolumes")
	if component.name == "etcd" {
		volumes = place("dataDir") + ", or else " + patch
	}
	for _, kind := range []struct {
		names       []string
		what, where string
	}{
		{found.flags, "has flags that kubeadm-config does not give it", place("extraArgs") + "; where that has a newer value already, waive this check"},
		{found.volumes, "has volumes that kubeadm-config does not give it", volumes},
		{found.variables, "has environment variables that kubeadm-config does not give it", place("extraEnvs")},
		{found.others, "has edits that kubeadm-config cannot hold", patch},
	} {
		if len(kind.names) > 0 {
			message := fmt.Sprintf("the static pod %s %s: %s", component.name, kind.what, enumerate(kind.names))
			c.edited(node, remark{v1.CheckStaticPods, v1.ReasonStaticPodEdited, message, "put them into " + kind.where})
		}
	}
	if len(found.proxies) > 0 {
		c.found.unknown(node, v1.CheckStaticPods, fmt.Sprintf(
			"the static pod %s has %s, which kubeadm keeps only if they are in its own environment or in %s.extraEnvs of kubeadm-config",
			component.name, enumerate(found.proxies), component.section))
	}
}
