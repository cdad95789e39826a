package kubelet

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/util/retry"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

var asKubelet = metav1.ApplyOptions{FieldManager: "kubelet", Force: true}

type node struct {
	name         string
	uid          types.UID
	controlPlane bool
	address      string
	machine      machine
	// down is set while the node is not Ready. It then starts, reports and removes no pod.
	down atomic.Bool
	// prepared is the Kubernetes version whose programs are staged.
	prepared atomic.Value
}

func (n *Nodes) register(ctx context.Context, node *node) error {
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	// The API server proxies to no loopback address. It reaches this one, which is reserved
	// for documentation, through the control plane's NodeSocket.
	node.address = fmt.Sprintf("2001:db8::%x", len(n.nodes)+1)
	node.machine.init()
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.name, Labels: map[string]string{
			corev1.LabelHostname:   node.name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
		}},
		Status: corev1.NodeStatus{
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: node.address}},
			Capacity:    resources,
			Allocatable: resources,
			Conditions:  []corev1.NodeCondition{readyCondition(true)},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:          "v" + n.opts.Version,
				OperatingSystem:         "linux",
				Architecture:            runtime.GOARCH,
				OSImage:                 "simulated",
				ContainerRuntimeVersion: "containerd://2.1.4",
			},
		},
	}
	if node.controlPlane {
		object.Labels[controlPlaneRole] = ""
		object.Labels[corev1.LabelNodeExcludeBalancers] = ""
	}
	// Where there are no workers, administrators remove this taint.
	if node.controlPlane && n.opts.Workers > 0 {
		object.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	}
	object, err := n.client.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	node.uid, n.nodes[node.name] = object.UID, node
	return nil
}

// SetReady changes a node's Ready condition. A node that is not Ready starts, reports and removes no pod.
func (n *Nodes) SetReady(ctx context.Context, name string, ready bool) error {
	node, err := n.find(name)
	if err != nil {
		return err
	}
	node.down.Store(!ready)
	return n.updateNode(ctx, name, func(status *corev1.NodeStatus) {
		status.Conditions = []corev1.NodeCondition{readyCondition(ready)}
	})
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

func (n *Nodes) find(name string) (*node, error) {
	if node := n.nodes[name]; node != nil {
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
		_, err = n.client.CoreV1().Nodes().UpdateStatus(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

func readyCondition(ready bool) corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type:               corev1.NodeReady,
		Status:             conditionStatus(ready),
		Reason:             "KubeletNotReady",
		LastHeartbeatTime:  now(),
		LastTransitionTime: now(),
	}
	if ready {
		condition.Reason = "KubeletReady"
	}
	return condition
}

func (n *Nodes) renewLeases(ctx context.Context) {
	for ok := true; ok; ok = pause(ctx, 5*time.Second) {
		for name := range n.nodes {
			lease := coordinationapply.Lease(name, corev1.NamespaceNodeLease).WithSpec(
				coordinationapply.LeaseSpec().WithHolderIdentity(name).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
			// A missed renewal is made up for by the next.
			_, _ = n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, asKubelet)
		}
	}
}
