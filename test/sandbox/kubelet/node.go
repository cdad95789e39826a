package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/util/retry"
)

const fieldManager = "kubelet"

var asKubelet = metav1.ApplyOptions{FieldManager: fieldManager, Force: true}

type node struct {
	name         string
	uid          types.UID
	controlPlane bool
	address      string
	machine      machine
	// life ends when the node is switched off, and all its pods with it.
	life      context.Context
	switchOff context.CancelFunc
	// silent is set while the node is cut off from the API server.
	silent atomic.Bool
	// down is set while the node is not Ready. It then starts, reports and removes no pod.
	down atomic.Bool
	// anonymous is true while its runtime lacks the mirror's password.
	anonymous atomic.Bool
	// prepared is the Kubernetes version whose binaries are staged.
	prepared atomic.Value
}

func (n *node) off() bool {
	return n.life.Err() != nil
}

// SetKubeletVersion has a node report a version such as "1.34.3", as after an upgrade by hand.
// As kubeadm would, it replaces the kubelet's settings with those of the ConfigMap kubelet-config.
func (n *Nodes) SetKubeletVersion(ctx context.Context, name, version string) error {
	if err := n.resetKubelet(ctx, name); err != nil {
		return err
	}
	return n.updateNode(ctx, name, func(status *corev1.NodeStatus) { status.NodeInfo.KubeletVersion = "v" + version })
}

// SetRuntime has a node report a container runtime such as "containerd://1.7.27".
func (n *Nodes) SetRuntime(ctx context.Context, name, runtime string) error {
	return n.updateNode(ctx, name, func(status *corev1.NodeStatus) { status.NodeInfo.ContainerRuntimeVersion = runtime })
}

// SetArchitecture has a node report an architecture such as "s390x". Its pods run as before.
func (n *Nodes) SetArchitecture(ctx context.Context, name, architecture string) error {
	return n.updateNode(ctx, name, func(status *corev1.NodeStatus) { status.NodeInfo.Architecture = architecture })
}

func (n *Nodes) all() []*node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.nodes))
}

func (n *Nodes) named(name string) *node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.nodes[name]
}

func (n *Nodes) find(name string) (*node, error) {
	if node := n.named(name); node != nil {
		return node, nil
	}
	return nil, fmt.Errorf("there is no simulated node %s", name)
}

func (n *Nodes) updateNode(ctx context.Context, name string, change func(*corev1.NodeStatus)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := n.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		change(&object.Status)
		_, err = n.client.CoreV1().Nodes().UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}

func (n *Nodes) renewLeases(ctx context.Context) {
	for ok := true; ok; ok = pause(ctx, 5*time.Second) {
		for _, node := range n.all() {
			if node.off() || node.silent.Load() {
				continue
			}
			name := node.name
			lease := coordinationapply.Lease(name, corev1.NamespaceNodeLease).WithSpec(
				coordinationapply.LeaseSpec().WithHolderIdentity(name).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
			// A missed renewal is made up for by the next.
			_, _ = n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, asKubelet)
		}
	}
}
