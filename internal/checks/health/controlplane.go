package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const etcd = "etcd"

func (s *snapshot) checkControlPlane(context.Context) report.Findings {
	found := s.server.judge()
	members, unseen := s.controlPlanes(ControlPlane)
	if len(members) == 0 {
		return append(found, unseen...)
	}
	components := kubeadm.Components
	if s.cluster.Config.Etcd.External == nil {
		components, found = append(slices.Clone(components), etcd), append(found, s.judgeQuorum(members)...)
	} else {
		found.Note(ControlPlane, v1.ReasonExternalEtcd, etcd, "it is external, so only the API server's connection to it is checked")
	}
	for _, node := range members {
		problems := judgeStaticPods(node, components)
		if work := s.workOn(node.Name); work != "" {
			problems = excuse(problems, work)
		}
		found = append(found, problems...)
	}
	return found
}

// controlPlanes returns the nodes that run one, or why a check cannot see any.
func (s *snapshot) controlPlanes(check v1.CheckName) (nodes []kubeadm.Node, unseen report.Findings) {
	const object = "The control plane's pods"
	if notKubeadm, ok := errors.AsType[*report.Problem](s.clusterErr); ok {
		cause, _, _ := strings.Cut(notKubeadm.Message, "; ")
		unseen.Unknown(check, object, "only kubeadm's are known, and "+cause)
		return nil, unseen
	} else if s.clusterErr != nil {
		unseen.Unread(object, s.clusterErr, check)
		return nil, unseen
	}
	if nodes = s.cluster.ControlPlanes().Nodes; len(nodes) == 0 {
		unseen.Unknown(check, object, "no node of this cluster runs them")
	}
	return nodes, unseen
}

func judgeStaticPods(node kubeadm.Node, components []string) (found report.Findings) {
	object := "Control plane " + node.Name
	if !node.Ready {
		// Without a kubelet, the status of its pods is out of date.
		found.Add(ControlPlane, v1.ReasonNodeNotReady, object, "its node is not Ready", "fix the node before any other")
		return found
	}
	for _, component := range components {
		if pod, exists := node.Pods[component]; !exists {
			found.Add(ControlPlane, "StaticPodMissing", object, "it has no "+component,
				fmt.Sprintf("check /etc/kubernetes/manifests/%s.yaml on the node, and the kubelet's log", component))
		} else if !pod.Ready {
			found.Add(ControlPlane, "StaticPodNotReady", object, "its "+component+" is not Ready",
				fmt.Sprintf("see: kubectl -n kube-system logs %s-%s", component, node.Name))
		}
	}
	return found
}

// judgeQuorum takes every control plane for a member, as only etcd's own certificates would let us ask it.
func (s *snapshot) judgeQuorum(members []kubeadm.Node) (found report.Findings) {
	up, unexpected := 0, 0
	for _, node := range members {
		if node.Ready && node.Pods[etcd].Ready {
			up++
		} else if s.workOn(node.Name) == "" {
			unexpected++
		}
	}
	const remedy = "bring back the members that are down, before any other work on a control plane"
	count, spare := fmt.Sprintf("%d of %d members are up", up, len(members)), up-(len(members)/2+1)
	switch {
	case spare < 0 && unexpected > 0:
		found.Add(ControlPlane, "EtcdQuorumLost", etcd, count+" as far as their pods show, which is no quorum", remedy)
	case spare == 0 && unexpected > 0:
		found.Add(ControlPlane, "EtcdQuorumAtRisk", etcd, count+", so it cannot lose another", remedy)
	case len(members) == 1:
		found.Note(ControlPlane, "EtcdQuorum", etcd, "it has one member, so it can lose none")
	default:
		found.Note(ControlPlane, "EtcdQuorum", etcd, fmt.Sprintf("%s, so it can lose %d", count, max(spare, 0)))
	}
	return found
}
