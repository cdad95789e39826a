package preflight

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

func TestWhichServicesPullOnMachinesThatAreReplaced(t *testing.T) {
	release := &bundle.Release{NodeConfig: &bundle.Service{Name: "nodes"}, Services: []bundle.Service{{Name: "calico", BeforeKubernetes: true}, {Name: "shop"}}}
	for service, want := range map[string]bool{"nodes": true, "calico": true, "shop": false} {
		changes := []helm.Change{{Service: "nodes"}, {Service: "calico"}, {Service: service, OwnNames: []string{"quay.io/a/b:1"}}}
		if got := pullsEarly(release, changes); got != want {
			t.Errorf("with an operand of %s: got %t", service, got)
		}
	}
}

func TestNewMachinesHideNoFailureThatIsFixed(t *testing.T) {
	cluster := &kubeadm.Cluster{Nodes: []kubeadm.Node{{Name: "a", Replaced: true, Kubelet: version.MustParseSemantic("1.33.4")}}}
	s := &snapshot{legs: map[string]kubeadm.Leg{"2.15.0": {Rollout: kubeadm.Rollout{Cluster: cluster, Target: version.MustParseSemantic("1.34.3")}}}}
	s.Stops = []Stop{{Hop: v1.Hop{Version: "2.15.0"}}}
	var failed report.Findings
	failed.Add(v1.CheckNodesPull, "Broken", "Node a", "it cannot pull", "fix that")
	earlier := report.Memory{}.After(failed, report.Scope{Checks: []v1.CheckName{v1.CheckNodesPull}})
	if check, _ := earlier.Recall(s.newMachines(pullcheck.Names{"quay.io": "quay.io/a/b:1"})).Judge(v1.CheckNodesPull); check.Result != v1.CheckUnknown {
		t.Errorf("the check is %+v", check)
	}
}
