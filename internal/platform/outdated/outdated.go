// Package outdated finds the nodes that are behind the installed release between updates, such as one that has joined on an older kubelet.
package outdated

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// Nodes returns those that can be brought up to a release by themselves.
func Nodes(cluster kubeadm.Cluster, release *record.NodeRelease, rolling cycle.Pools) (behind []kubeadm.Node, err error) {
	rollout, err := toward(cluster, release, rolling)
	if err != nil {
		return nil, err
	}
	for _, n := range rollout.Pending() {
		if blocker(rollout, n) == nil {
			behind = append(behind, n)
		}
	}
	return behind, nil
}

// Is tells whether a node is behind. It fails for one that cannot be brought up by itself.
func Is(ctx context.Context, c client.Reader, node string) (bool, error) {
	rec, err := record.Load(ctx, c)
	if err != nil {
		return false, err
	}
	if rec.NodeRelease == nil {
		return false, fmt.Errorf("the updater knows no release with the Kubernetes of version %s; load that version's bundle, and run: stm update refresh", rec.Current)
	}
	view, err := budget.Read(ctx, c)
	if err != nil {
		return false, err
	}
	config, err := kubeadm.ReadConfig(ctx, c)
	if err != nil {
		return false, err
	}
	rollout, err := toward(kubeadm.Cluster{Config: config, Nodes: view.Nodes}, rec.NodeRelease, cycle.Rolling(view.Budget(nil)))
	if err != nil {
		return false, err
	}
	n, found := rollout.Node(node)
	if !found {
		return false, fmt.Errorf("node %s has left the cluster", node)
	} else if rollout.Work(n) == kubeadm.NoWork {
		return false, nil
	}
	return true, blocker(rollout, n)
}

func toward(cluster kubeadm.Cluster, release *record.NodeRelease, rolling cycle.Pools) (kubeadm.Rollout, error) {
	cluster.Nodes = slices.Clone(cluster.Nodes)
	cluster.MarkReplaced(rolling.Nodes())
	cluster.Credit(release.Host, release.AdoptedUpTo.Time)
	rollout, err := cluster.To(release.Kubernetes)
	rollout.Host = release.Host
	return rollout, err
}

func blocker(rollout kubeadm.Rollout, n kubeadm.Node) error {
	switch {
	case n.Replaced:
		return fmt.Errorf("the pool of node %s replaces its machines; see: stm pool cycle --help", n.Name)
	case cycle.Unclaimed([]kubeadm.Node{n}, nil) != nil:
		return fmt.Errorf("node %s is under a KubeadmControlPlane, which replaces its machines", n.Name)
	case rollout.Work(n) == kubeadm.ControlPlaneWork:
		return fmt.Errorf("the control plane of node %s is not on %s, which takes an update with its checks; see: stm update list", n.Name, rollout.Target)
	}
	if why := rollout.Blocker(n); why != "" {
		return fmt.Errorf("node %s must not get ahead of the API servers, and %s", n.Name, why)
	}
	return nil
}
