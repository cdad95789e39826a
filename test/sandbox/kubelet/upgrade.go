package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// KubeletRestart is how long a node is not Ready while its kubelet is replaced.
const KubeletRestart = 500 * time.Millisecond

// perform has the effect that a task has on a real node. Like kubeadm, it does not guard version skew.
func (n *Nodes) perform(ctx context.Context, node *node, task hosttask.Task) error {
	switch {
	case task.Action == hosttask.Prepare:
		return n.prepare(ctx, node, task)
	case node.prepared.Load() != task.Version:
		return fmt.Errorf("%s was never prepared for Kubernetes %s", node.name, task.Version)
	case task.Action == hosttask.ControlPlane:
		return n.upgradeControlPlane(ctx, node, task)
	}
	if err := n.changeHost(ctx, node, task); err != nil || task.KeepKubelet {
		return err
	}
	return n.upgradeKubelet(ctx, node, task.Version)
}

// changeHost shows the one host change that a node reports.
func (n *Nodes) changeHost(ctx context.Context, node *node, task hosttask.Task) error {
	if i := slices.IndexFunc(task.Components, func(c hosttask.Component) bool { return c.Name == "containerd" }); i >= 0 {
		return n.SetRuntime(ctx, node.name, "containerd://"+task.Components[i].Version)
	}
	return nil
}

func (n *Nodes) prepare(ctx context.Context, node *node, task hosttask.Task) error {
	artifacts := []digest.Digest{task.Programs, cmp.Or(task.Script, task.Programs)}
	for _, c := range task.Components {
		artifacts = append(artifacts, c.Files)
	}
	for _, artifact := range slices.Compact(artifacts) {
		if _, err := n.pull(ctx, n.opts.Mirror, fmt.Sprintf("%s/%s@%s", task.Repository, task.ProgramsPath, artifact)); err != nil {
			return err
		}
	}
	for _, image := range task.Images {
		id, err := n.pull(ctx, n.opts.Mirror, image.Ref)
		if err != nil {
			return err
		}
		if id.DigestStr() != image.Digest.String() {
			return fmt.Errorf("%s is %s in the mirror, but %s in the release", image.Ref, id.DigestStr(), image.Digest)
		}
	}
	node.prepared.Store(task.Version)
	return nil
}

// upgradeControlPlane is "kubeadm upgrade apply" for the first node. For the others it is
// "kubeadm upgrade node", which follows the cluster's configuration whatever the task says.
func (n *Nodes) upgradeControlPlane(ctx context.Context, node *node, task hosttask.Task) (err error) {
	if !node.controlPlane {
		return fmt.Errorf("%s is not a control plane", node.name)
	}
	version := task.Version
	if !task.First {
		if version, err = n.ConfiguredVersion(ctx); err != nil {
			return err
		}
	}
	if err := n.opts.ControlPlane.Upgrade(ctx, version); err != nil {
		return err
	}
	if err := n.writeMirrorPods(ctx, node, version); err != nil {
		return err
	}
	return n.writeKubeadmConfig(ctx, version)
}

// UpgradeCluster restarts the real control plane on a version such as "1.34.3" and records that in
// kubeadm-config. It changes no node, as it is for control planes that are replaced.
func (n *Nodes) UpgradeCluster(ctx context.Context, version string) error {
	if err := n.opts.ControlPlane.Upgrade(ctx, version); err != nil {
		return err
	}
	return n.writeKubeadmConfig(ctx, version)
}

func (n *Nodes) upgradeKubelet(ctx context.Context, node *node, version string) error {
	if err := n.SetReady(ctx, node.name, false); err != nil {
		return err
	}
	pause(ctx, KubeletRestart)
	if err := n.SetKubeletVersion(ctx, node.name, version); err != nil {
		return err
	}
	return n.SetReady(ctx, node.name, true)
}
