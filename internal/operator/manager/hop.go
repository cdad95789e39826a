package manager

import (
	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

// NodePods returns the template of the pods that bring a cluster's nodes to a release's Kubernetes.
func (s Self) NodePods(cluster *kubeadm.Cluster, u *v1.ShturvalUpdate, ch v1.ShturvalUpdateChannelSpec, k *bundle.Kubernetes) (nodepod.Template, error) {
	rollout, err := cluster.Toward(k)
	return nodepod.Template{Image: s.Image, Channel: ch, Settings: u.Spec.Kubeadm, Kubernetes: k, Rollout: rollout}, err
}
