package health

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// pressures are the conditions that are bad when true.
var pressures = map[corev1.NodeConditionType]string{
	corev1.NodeDiskPressure:       "free some of its disk, or enlarge it",
	corev1.NodeMemoryPressure:     "move pods off it, or give them memory limits",
	corev1.NodePIDPressure:        "find the pod that starts so many processes",
	corev1.NodeNetworkUnavailable: "check the network plugin's pod on it, and its routes",
}

func (s *snapshot) checkNodes(context.Context) (found report.Findings) {
	if s.nodesErr != nil {
		found.Unread("Nodes", s.nodesErr, Nodes)
		return found
	}
	if s.operationsErr != nil {
		found.Unread("ShturvalNodeOperations", s.operationsErr, Nodes)
	}
	for i := range s.nodes {
		found = append(found, s.judgeNode(s.nodes[i])...)
	}
	return found
}

func (s *snapshot) judgeNode(node *corev1.Node) report.Findings {
	found, object := nodeProblems(node), "Node "+node.Name
	if work := s.workOn(node.Name); work != "" {
		if len(found) == 0 {
			found.Note(Nodes, "NodeOperation", object, work)
		}
		return excuse(found, work)
	}
	if node.Spec.Unschedulable {
		found.Note(Nodes, "NodeCordoned", object, "it is cordoned, so it gets no new pods")
	}
	if joining(node, s.Now) {
		return excuse(found, "it has just joined")
	}
	return found
}

func nodeProblems(node *corev1.Node) (found report.Findings) {
	object := "Node " + node.Name
	if ready := readyCondition(node); ready.Status != corev1.ConditionTrue {
		found.Add(Nodes, v1.ReasonNodeNotReady, object, readiness.WithDetail("it is not Ready since "+stamp(ready.LastTransitionTime.Time), ready.Message),
			"check its machine and its kubelet, or remove the node; see: kubectl describe node "+node.Name)
	}
	for _, c := range node.Status.Conditions {
		if remedy, bad := pressures[c.Type]; bad && c.Status == corev1.ConditionTrue {
			found.Add(Nodes, string(c.Type), object, readiness.WithDetail(fmt.Sprintf("it has %s since %s", c.Type, stamp(c.LastTransitionTime.Time)), c.Message), remedy)
		}
	}
	return found
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	if _, c := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); c != nil {
		return *c
	}
	return corev1.NodeCondition{LastTransitionTime: node.CreationTimestamp}
}

// joining is true for a new node that has not been Ready yet.
func joining(node *corev1.Node, now time.Time) bool {
	ready, created := readyCondition(node), node.CreationTimestamp.Time
	return ready.Status != corev1.ConditionTrue && now.Sub(created) < startGrace && !ready.LastTransitionTime.After(created.Add(time.Second))
}

// workOn describes the operation on a node, or returns "".
func (s *snapshot) workOn(node string) string {
	op, exists := s.operations[node]
	if !exists {
		return ""
	}
	work := fmt.Sprintf("it has a ShturvalNodeOperation (%s)", strings.TrimSuffix(fmt.Sprintf("%s, %s", op.Spec.Reason, op.Status.Step), ", "))
	if outcome := report.Of(op.Status.Conditions); outcome.IsStalled() {
		return readiness.WithDetail(work+", which is stalled", outcome.Message)
	}
	return work
}
