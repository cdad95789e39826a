package hostcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

const kubeadmConfig = "ConfigMap kube-system/kubeadm-config"

// controlPlanes has the static pods by node and component.
type controlPlanes struct {
	config *clusterConfig
	pods   map[string]map[string]corev1.Pod
}

func (c *checker) readControlPlanes(ctx context.Context) (cp controlPlanes, ok bool) {
	checks := []v1.CheckName{v1.CheckStaticPods, v1.CheckRemovedSettings, v1.CheckEtcdVersion, v1.CheckKubeadmAddons}
	if cp.config = readConfig[clusterConfig](ctx, c, "kubeadm-config", "ClusterConfiguration", checks...); cp.config == nil {
		return cp, false
	}
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "tier=control-plane"})
	if err != nil {
		c.found.general.Unread("Pods in kube-system", err, checks...)
		return cp, false
	}
	cp.pods = map[string]map[string]corev1.Pod{}
	for _, node := range c.Nodes {
		if node.ControlPlane {
			cp.pods[node.Name] = map[string]corev1.Pod{}
		}
	}
	for _, pod := range pods.Items {
		if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static && cp.pods[pod.Spec.NodeName] != nil {
			cp.pods[pod.Spec.NodeName][pod.Labels["component"]] = pod
		}
	}
	return cp, true
}

func (c *checker) checkStaticPods(cp controlPlanes) {
	for node, pods := range cp.pods {
		c.checkControlPlane(node, cp.config, pods)
	}
}

func (c *checker) checkControlPlane(node string, config *clusterConfig, pods map[string]corev1.Pod) {
	for _, component := range config.components(pods["kube-apiserver"].Annotations[addon.EndpointAnnotation]) {
		if pod, ok := pods[component.name]; ok {
			found := component.edits(pod)
			found.flags = slices.DeleteFunc(found.flags, func(flag string) bool {
				return c.mustGo(component, strings.TrimPrefix(flag, "--"), flagsOf(pod.Spec, component.name))
			})
			c.reportEdits(node, component, found)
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
		c.found.undecided(node, v1.CheckStaticPods, fmt.Sprintf(
			"the static pod %s has %s, which kubeadm keeps only if they are in its own environment or in %s.extraEnvs of kubeadm-config",
			component.name, enumerate(found.proxies), component.section))
	}
}
