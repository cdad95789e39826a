//go:build clusterapi

package scenario

import (
	"context"
	"fmt"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func TestClusterAPIUninstall(t *testing.T) {
	f := startManaged(t, sandbox.Options{}, clusterapi.Options{Separate: true})
	f.giveKubeconfig()
	f.patchUpdate(`{"clusterAPI":{"kubeconfigSecret":"management"}}`)
	for _, pool := range []string{"stuck", "half"} {
		f.addPool(pool, 2, clusterapi.PoolOptions{}, "strategy: RollingUpdate")
	}
	stuck, half := f.machines("stuck"), f.machines("half")
	f.rig.AddTemplate("silent", clusterapi.TemplateSpec{NeverJoins: true})
	f.rig.AddTemplate("good", clusterapi.TemplateSpec{})
	f.manage("annotate machinedeployment stuck %s=1 %s=5", clusterv1.AutoscalerMinSizeAnnotation, clusterv1.AutoscalerMaxSizeAnnotation)
	for _, node := range half {
		f.sh(`kubectl run on-%s --image "$MIRROR/samples/web:2.14.0" --overrides '{"spec":{"nodeName":"%[1]s"}}'`, node)
	}

	t.Log("One cycle waits for a machine that never joins, and another for a drain.")
	f.sh("stm pool cycle stuck --template silent; stm pool cycle half --template good")
	f.awaitCycle("stuck", v1.CycleRunning, "has no node")
	f.awaitCycle("half", v1.CycleRunning, "the drain: Draining")
	f.equal("borrowed", f.deployment("stuck"), "3 silent v1.33.4 OnDelete borrowed")

	t.Log("A repair waits for a drain too, and holds its machine.")
	f.addPool("sick", 2, clusterapi.PoolOptions{}, "strategy: RollingUpdate")
	sick := f.machines("sick")[0]
	f.sh(`kubectl run held --image "$MIRROR/samples/web:2.14.0" --overrides '{"spec":{"nodeName":"%s"}}'; kubectl wait pod held --for condition=Ready
kubectl create pdb held --selector run=held --min-available 1; kubectl annotate node %[1]s %s=true`, sick, v1.RepairAnnotation)
	f.awaitOutput("true", "kubectl get node "+sick+" -o 'jsonpath={.spec.unschedulable}'")
	f.contains(f.manage("get machine %s -o yaml", sick), "shturval-repair")

	t.Log("Without the management cluster, nothing is changed.")
	f.patchUpdate(`{"clusterAPI":{"kubeconfigSecret":"lost"}}`)
	f.refused("stm uninstall --yes", "nothing was changed", "lost does not exist", "--force")
	f.patchUpdate(`{"clusterAPI":{"kubeconfigSecret":"management"}}`)
	f.refused("stm uninstall", "MachineDeployment stuck goes back to template stuck-1", "outdated machines of MachineDeployment half")

	f.sh(helmOurs + "uninstall shturval-update --wait")
	f.checkUninstalled()
	f.awaitNoHooks()
	f.equal("cordon of "+sick, f.sh("kubectl get node %s -o 'jsonpath={.spec.unschedulable}'", sick), "")
	f.equal("stuck", f.deployment("stuck"), "2 stuck-1"+ownStrategy+" autoscaled")
	f.equal("half", f.deployment("half"), "2 good"+ownStrategy)
	f.eventually(func(context.Context) error {
		if got := fmt.Sprintf("%s %d %s %d", f.kept("stuck", stuck), len(f.machines("stuck")), f.kept("half", half), len(f.machines("half"))); got != "2 2 0 2" {
			return fmt.Errorf("old and all machines of stuck and of half: %s", got)
		}
		return nil
	})
}
