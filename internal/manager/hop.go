package manager

import (
	"context"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
)

// NodePods observes the cluster, and returns the template of the pods that bring its nodes to a release's Kubernetes.
func (m *Manager) NodePods(ctx context.Context, u *v1.ShturvalUpdate, ch v1.ShturvalUpdateChannelSpec, k *bundle.Kubernetes) (nodepod.Template, error) {
	cluster, err := kubeadm.Observe(ctx, m.GetClient())
	if err != nil {
		return nodepod.Template{}, err
	}
	rollout, err := cluster.Toward(k)
	return nodepod.Template{Image: m.Self.Image, Channel: ch, Settings: u.Spec.Kubeadm, Kubernetes: k, Rollout: rollout}, err
}
