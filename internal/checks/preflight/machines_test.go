package preflight

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
)

// managementCluster serves one Cluster without machines.
func managementCluster(t *testing.T, clusterSpec string) *rest.Config {
	bodies := map[string]string{
		"api":  `{"kind": "APIVersions", "versions": []}`,
		"apis": `{"kind": "APIGroupList", "groups": [{"name": "cluster.x-k8s.io", "versions": [{"groupVersion": "cluster.x-k8s.io/v1beta2", "version": "v1beta2"}]}]}`,
		"v1beta2": `{"groupVersion": "cluster.x-k8s.io/v1beta2", "resources": [
			{"name": "clusters", "kind": "Cluster", "namespaced": true},
			{"name": "machinedeployments", "kind": "MachineDeployment", "namespaced": true},
			{"name": "machinesets", "kind": "MachineSet", "namespaced": true},
			{"name": "machines", "kind": "Machine", "namespaced": true}]}`,
		"shop":               `{"spec": ` + clusterSpec + `}`,
		"machinedeployments": `{}`, "machinesets": `{}`, "machines": `{}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, bodies[path.Base(r.URL.Path)])
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestMachinesPassWhereNoNodeChanges(t *testing.T) {
	node := kubeadm.Node{Name: "worker-1", Annotations: map[string]string{
		clusterv1.ClusterNamespaceAnnotation: "default", clusterv1.ClusterNameAnnotation: "shop",
	}}
	for _, tt := range []struct {
		name, clusterSpec string
		rolling           cycle.Pools
	}{
		{"a ClusterClass", `{"topology": {"classRef": {"name": "standard"}}}`, nil},
		{"a rolling pool", `{}`, cycle.Pools{{ShturvalNodePool: &v1.ShturvalNodePool{}, Nodes: []string{node.Name}}}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := &snapshot{
				Input: Input{Config: managementCluster(t, tt.clusterSpec), Update: &v1.ShturvalUpdate{}},
				view:  &budget.View{Nodes: []kubeadm.Node{node}}, rolling: tt.rolling,
			}
			if found := s.checkMachines(t.Context()); len(found) > 0 {
				t.Errorf("checkMachines() = %+v, want no finding", found)
			}
		})
	}
}
