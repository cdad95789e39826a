package kubelet

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// SetReady changes a node's Ready condition. A node that is not Ready starts, reports and removes no pod.
func (n *Nodes) SetReady(ctx context.Context, name string, ready bool) error {
	node, err := n.find(name)
	if err != nil {
		return err
	}
	if node.off() {
		return fmt.Errorf("%s is switched off", name)
	}
	node.down.Store(!ready)
	node.silent.Store(false)
	return n.setNodeCondition(ctx, name, readyCondition(ready))
}

// SetUnreachable cuts a node off until SetReady, and sets Ready to Unknown as the controller manager
// would. Its processes run on, unless it is also switched off.
func (n *Nodes) SetUnreachable(ctx context.Context, name string) error {
	node, err := n.find(name)
	if err != nil {
		return err
	}
	node.down.Store(true)
	node.silent.Store(true)
	return n.setNodeCondition(ctx, name, nodeCondition(corev1.NodeReady, corev1.ConditionUnknown, "NodeStatusUnknown"))
}

// SetDiskPressure changes a node's DiskPressure condition. No pod is evicted.
func (n *Nodes) SetDiskPressure(ctx context.Context, name string, pressure bool) error {
	return n.setNodeCondition(ctx, name, diskCondition(pressure))
}

func (n *Nodes) setNodeCondition(ctx context.Context, name string, condition corev1.NodeCondition) error {
	return n.updateNode(ctx, name, func(status *corev1.NodeStatus) {
		for i := range status.Conditions {
			if status.Conditions[i].Type == condition.Type {
				status.Conditions[i] = condition
			}
		}
	})
}

func healthyConditions() []corev1.NodeCondition {
	return []corev1.NodeCondition{
		nodeCondition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
		diskCondition(false),
		nodeCondition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
		readyCondition(true),
	}
}

func readyCondition(ready bool) corev1.NodeCondition {
	if ready {
		return nodeCondition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady")
	}
	return nodeCondition(corev1.NodeReady, corev1.ConditionFalse, "KubeletNotReady")
}

func diskCondition(pressure bool) corev1.NodeCondition {
	if pressure {
		return nodeCondition(corev1.NodeDiskPressure, corev1.ConditionTrue, "KubeletHasDiskPressure")
	}
	return nodeCondition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure")
}

func nodeCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
	return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, LastHeartbeatTime: now(), LastTransitionTime: now()}
}
