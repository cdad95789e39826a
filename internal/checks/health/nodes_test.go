package health

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func TestNodes(t *testing.T) {
	cordoned, joined, stuck, fell := node("a", "True"), node("a", "False"), node("a", "False"), node("a", "False")
	cordoned.Spec.Unschedulable = true
	joined.CreationTimestamp, fell.CreationTimestamp = ago(time.Minute), ago(2*time.Minute)
	stuck.CreationTimestamp, stuck.Status.Conditions = ago(startGrace), nil
	for _, tt := range []struct {
		name string
		node corev1.Node
		want []string
	}{
		{"healthy", node("a", "True"), nil},
		{"silent", node("a", "Unknown"), []string{"NodeNotReady: since 2027-03-01T11:59:00Z"}},
		{"pressures", node("a", "True", corev1.NodeDiskPressure, "SomethingGood", corev1.NodeNetworkUnavailable), []string{"DiskPressure", "NetworkUnavailable"}},
		{"cordoned", cordoned, []string{"note NodeCordoned"}},
		{"in maintenance", node("busy", "True"), []string{"note NodeOperation: Maintenance, Drained"}},
		{"down in maintenance", node("busy", "False"), []string{"note NodeNotReady: Maintenance, Drained"}},
		{"joining", joined, []string{"note NodeNotReady: just joined"}},
		{"never joined", stuck, []string{"NodeNotReady"}},
		{"new, and was Ready", fell, []string{"NodeNotReady"}},
	} {
		t.Run(tt.name, func(t *testing.T) { expect(t, testSnapshot().judgeNode(&tt.node), tt.want...) })
	}
}

func TestThousandsOfNodesHideNoOtherProblem(t *testing.T) {
	s := testSnapshot()
	for i := range 5000 {
		s.nodes = append(s.nodes, new(node(fmt.Sprintf("n%04d", i), "False")))
	}
	s.nodes = append(s.nodes, new(node("last", "True", corev1.NodeDiskPressure)))
	r := newReport(s.checkNodes(t.Context()), now)
	problems := r.Checks[0].Problems
	if r.Healthy || len(problems) != listedPerReason+2 {
		t.Fatalf("healthy is %t, with %d problems", r.Healthy, len(problems))
	}
	if rest, last := problems[listedPerReason], problems[listedPerReason+1]; !strings.HasPrefix(rest.Message, "4995 more") || last.Object != "Node last" {
		t.Errorf("the list ends in %+v and %+v", rest, last)
	}
}

func controlPlane(name string, notReady ...string) kubeadm.Node {
	n := kubeadm.Node{Name: name, ControlPlane: true, Ready: name != "down" && name != "busy", Pods: map[string]kubeadm.StaticPod{etcd: {Ready: true}}}
	for _, component := range kubeadm.Components {
		n.Pods[component] = kubeadm.StaticPod{Ready: true}
	}
	for _, component := range notReady {
		n.Pods[component] = kubeadm.StaticPod{}
	}
	return n
}

func TestControlPlane(t *testing.T) {
	a, b, c, bare := controlPlane("a"), controlPlane("b"), controlPlane("c"), controlPlane("bare")
	delete(bare.Pods, etcd)
	for _, tt := range []struct {
		name     string
		nodes    []kubeadm.Node
		external *struct{}
		want     []string
	}{
		{"one", []kubeadm.Node{a}, nil, []string{"note EtcdQuorum: can lose none"}},
		{"three", []kubeadm.Node{a, b, c}, nil, []string{"note EtcdQuorum: can lose 1"}},
		{"four of five", []kubeadm.Node{a, b, c, controlPlane("d"), bare}, nil, []string{"note EtcdQuorum: can lose 1", "StaticPodMissing: etcd.yaml"}},
		{"two of three", []kubeadm.Node{a, b, controlPlane("down")}, nil, []string{"EtcdQuorumAtRisk: 2 of 3", "NodeNotReady"}},
		{"one in maintenance", []kubeadm.Node{a, b, controlPlane("busy")}, nil, []string{"note EtcdQuorum: can lose 0", "note NodeNotReady"}},
		{"one of three", []kubeadm.Node{a, controlPlane("b", etcd), controlPlane("busy")}, nil, []string{"EtcdQuorumLost", "StaticPodNotReady: etcd-b", "note NodeNotReady"}},
		{"external etcd", []kubeadm.Node{bare}, &struct{}{}, []string{"note ExternalEtcd"}},
		{"hosted", []kubeadm.Node{{Name: "worker"}}, nil, []string{"CheckUnknown: no node"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := testSnapshot()
			s.server, s.cluster = server{code: http.StatusOK}, &kubeadm.Cluster{Nodes: tt.nodes}
			s.cluster.Config.Etcd.External = tt.external
			expect(t, s.checkControlPlane(t.Context()), tt.want...)
		})
	}
}

func TestWithoutKubeadmReadyzIsStillJudged(t *testing.T) {
	s := testSnapshot()
	s.server, s.clusterErr = server{code: http.StatusInternalServerError}, &report.Problem{Message: "kubeadm-config does not exist; no upgrades"}
	expect(t, s.checkControlPlane(t.Context()), "APIServerNotReady", "CheckUnknown: only kubeadm's are known, and kubeadm-config does not exist")
}

func TestReadyz(t *testing.T) {
	const failing = "[+]ping ok\n[-]etcd failed: reason withheld\n[-]informer-sync failed: reason withheld\nreadyz check failed\n"
	for want, answer := range map[string]server{
		"APIServerNotReady: etcd, informer-sync failed": {code: http.StatusInternalServerError, body: failing},
		"APIServerNotReady: answers 502":                {code: http.StatusBadGateway, body: "<html>"},
		"APIServerUnreachable: no route":                {err: errors.New("no route")},
		"CredentialsRefused":                            {code: http.StatusUnauthorized},
		"CheckUnknown: 403 Forbidden":                   {code: http.StatusForbidden},
	} {
		t.Run(want, func(t *testing.T) { expect(t, answer.judge(), want) })
	}
}
