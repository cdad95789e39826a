package authoring

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
)

// isKubeadms goes by the pod, as anything may run one of kubeadm's images: a cluster's own proxy, or a backup of etcd.
func (s *Survey) isKubeadms(pod *corev1.Pod) bool {
	if s.Kubeadm == nil || pod.Namespace != metav1.NamespaceSystem {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return kubeadm.StaticPodLabels.AsSelector().Matches(labels.Set(pod.Labels))
	}
	return owner.Name == "kube-proxy" || owner.Name == "coredns-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
}
