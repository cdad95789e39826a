package authoring

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// readAddons asks as an update does. Add-ons that cannot be read count as the cluster's own, whose images stay.
func (s *Inventory) readAddons(ctx context.Context, clients kubernetes.Interface) {
	if s.Kubeadm != nil {
		s.addons, s.AddonsUnread = addon.Observe(ctx, clients)
	}
}

// isKubeadms goes by the pod, as anything may run one of kubeadm's images: a cluster's own proxy, or a backup of etcd.
func (s *Inventory) isKubeadms(pod *corev1.Pod) bool {
	if s.Kubeadm == nil || pod.Namespace != metav1.NamespaceSystem {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return kubeadm.StaticPodLabels.AsSelector().Matches(labels.Set(pod.Labels))
	}
	workload := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return slices.ContainsFunc(s.addons, func(a addon.Addon) bool { return a.Name == workload && a.Treatment != addon.LeftAlone })
}
