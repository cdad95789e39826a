package preflight

import (
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/helm"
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
