//go:build clusterapi

package scenario

import (
	"fmt"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const machineLeftovers = `kubectl get machines,machinedeployments -A -o yaml | grep -e update.shturval.dev -e /shturval- || true
kubectl -n shturval-update-system get updatepool -o 'jsonpath={..finalizers}'
` + leftovers

func TestClusterAPIFaultsInACycle(t *testing.T) {
	underFaults(t, 5, func(t *testing.T, choose choice) error {
		f := startManaged(t, sandbox.Options{}, clusterapi.Options{})
		f.addPool("web", 2, clusterapi.PoolOptions{}, "strategy: RollingUpdate")
		f.addApp("store", "web", 2)
		f.rig.AddTemplate("large", clusterapi.TemplateSpec{})
		h, before, film := &harness{cluster: f.cluster, mostCordoned: 1, apps: map[string]int{"store": 2}}, f.machines("web"), f.record()
		h.disturb(choose, "")
		f.patchPool("web", `{"cycle":{"id":"1","template":"large"}}`)
		if err := h.reach("Completed", h.prints("kubectl -n shturval-update-system get updatepool web -o 'jsonpath={.status.cycle.state}'")); err != nil {
			return err
		}
		f.equal("machines", film.extremes("web"), "most 3, fewest 2, in all 4")
		f.equal("pods", film.fewestPods("store"), "2")
		f.equal("the deployment", f.deployment("web"), "2 large"+ownStrategy)
		f.equal("old and all machines", fmt.Sprint(f.kept("web", before), " ", len(f.machines("web"))), "0 2")
		return h.reach("", h.prints(machineLeftovers))
	})
}

func TestClusterAPIFaultsInARepair(t *testing.T) {
	underFaults(t, 3, func(t *testing.T, choose choice) error {
		f := startManaged(t, sandbox.Options{}, clusterapi.Options{})
		f.addPool("web", 3, clusterapi.PoolOptions{}, "autoRepair: {notReady: 3s, forceDrainAfter: 4s}")
		h, before := &harness{cluster: f.cluster, mostCordoned: 1}, f.machines("web")
		f.sh(pinnedDatabase, before[0])
		film := f.record()
		h.disturb(choose, "")
		f.kill(before[0])
		if err := h.reach("Completed", h.prints("kubectl -n shturval-update-system get updatepool web -o 'jsonpath={.status.repairs.recent[*].state}'")); err != nil {
			return err
		}
		f.contains(film.extremes("web"), "fewest 2, in all 4")
		f.equal("the deployment", f.deployment("web"), "3 web-1"+ownStrategy)
		f.equal("kept and all machines", fmt.Sprint(f.kept("web", before[1:]), " ", len(f.machines("web"))), "2 3")
		return h.reach("", h.prints("kubectl get pods -o name --field-selector spec.nodeName="+before[0]+"\n"+machineLeftovers))
	})
}
