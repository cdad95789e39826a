//go:build clusterapi

package scenario

import (
	"fmt"
	"html"
	"strings"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const ownStrategy = " v1.33.4 RollingUpdate 2/1"

func TestClusterAPICyclesKeepToTheirLimits(t *testing.T) {
	f := startManaged(t, sandbox.Options{}, clusterapi.Options{})
	before := map[string][]string{}
	for _, pool := range []string{"surge", "gap", "both"} {
		f.addPool(pool, 10, clusterapi.PoolOptions{}, "strategy: RollingUpdate")
		f.addApp(pool, pool, 6)
		before[pool] = f.machines(pool)
	}
	f.rig.AddTemplate("large", clusterapi.TemplateSpec{})
	f.manage("annotate machinedeployment surge %s=3 %s=10", clusterv1.AutoscalerMinSizeAnnotation, clusterv1.AutoscalerMaxSizeAnnotation)
	f.checkRefusals(before["surge"][0])

	t.Log("Three pools go side by side. The first deletions hang, and the others are slow.")
	film, release := f.record(), f.rig.HoldTeardown()
	f.rig.SetTeardown(2 * time.Second)
	f.contains(f.sh("stm pool cycle surge --template large 2>&1"), "label team=payments on "+before["surge"][0], "0 of 10 nodes done", "--wait")
	f.cycleFromDashboard("gap")
	f.patchPool("both", `{"maxSurge":"25%","maxUnavailable":"25%","cycle":{"id":"1","template":"large"}}`)
	for _, pool := range []string{"surge", "gap", "both"} {
		f.awaitCycle(pool, v1.CycleRunning, "a deletion: machine "+pool)
	}
	f.equal("borrowed", f.deployment("surge"), "11 large v1.33.4 OnDelete borrowed")
	f.awaitOutput("", "stm pool list | grep -q '0 of 10 nodes done, 1 in flight, 9 remaining; waiting for a deletion'")
	f.awaitOutput("", "stm pool list | grep -q '0 of 10 nodes done, 6 in flight, 4 remaining'")
	f.refused("stm pool cycle surge --template surge-1", "is being cycled")
	f.KillUpdater()
	releaseJoins := f.rig.HoldJoins()
	release()
	surge := f.follow("stm pool cycle surge --wait")
	surge.awaitSaid("waiting for a new node")
	releaseJoins()
	progress := surge.end(true)
	t.Log(progress)
	f.contains(progress, "5 of 10 nodes done", "min left", "waiting for a new node", "Every node is from template large")
	f.sh("kubectl -n shturval-update-system wait updatepool/gap updatepool/both --for condition=Ready --timeout %s", patience)

	for pool, want := range map[string][2]string{
		"surge": {"most 11, fewest 10, in all 20", "10 large" + ownStrategy + " autoscaled"},
		"gap":   {"most 10, fewest 9, in all 20", "10 gap-1" + ownStrategy},
		"both":  {"most 13, fewest 7, in all 20", "10 large" + ownStrategy},
	} {
		f.equal("machines of "+pool, film.extremes(pool), want[0])
		f.equal("pods of "+pool, film.fewestPods(pool), "6")
		f.equal("deployment "+pool, f.deployment(pool), want[1])
		f.equal("old and all machines of "+pool, fmt.Sprint(f.kept(pool, before[pool]), " ", len(f.machines(pool))), "0 10")
	}
	f.awaitNoLeftovers()
	f.awaitNoHooks()
}

func (f managed) checkRefusals(node string) {
	for flags, words := range map[string]string{
		"--max-surge 0":                        "both 0",
		"--max-surge 11":                       "maxSurge is 11, and the pool's size only 10",
		"--max-unavailable 11":                 "maxUnavailable is 11",
		"--max-surge -1":                       "a number from 0",
		"--template small":                     "StubMachineTemplate fleet/small does not exist",
		"--kubernetes 1.33":                    "three numbers",
		"--kubernetes 1.33.3":                  "cannot go down",
		"--kubernetes 1.34.3":                  "names no machine template for Kubernetes 1.34.3",
		"--kubernetes 1.34.3 --template large": "newer than the control plane's 1.33.4",
	} {
		f.refused("stm pool cycle surge "+flags, words)
	}
	f.applyPool("metal", "nodeSelector: {matchLabels: {kubernetes.io/hostname: worker-1}}")
	f.refused("stm pool cycle metal", "nothing would replace it", "InPlace")
	f.patchPool("metal", `{"cycle":{"id":"1"}}`)
	f.awaitCycle("metal", v1.CycleFailed, v1.ReasonNotReplaceable, "InPlace")
	f.sh("kubectl -n shturval-update-system delete updatepool metal; kubectl label node %s team=payments; kubectl taint node %[1]s old=disk:PreferNoSchedule", node)
	preview := f.sh("stm pool cycle surge --max-surge 21%% --max-unavailable 1%% --dry-run 2>&1")
	f.contains(preview, "label team=payments on "+node, "taint old=disk:PreferNoSchedule", "at most 3 more and 1 unavailable", "Nothing was changed")
	f.equal("warnings", fmt.Sprint(strings.Count(preview, "Warning")), "2")
	f.equal("deployment", f.deployment("surge"), "10 surge-1"+ownStrategy+" autoscaled")
}

func TestClusterAPICyclesThatFail(t *testing.T) {
	f := startManaged(t, sandbox.Options{}, clusterapi.Options{Separate: true})
	before := map[string][]string{}
	for _, pool := range []string{"silent", "quota", "gap", "db"} {
		f.addPool(pool, 3, clusterapi.PoolOptions{}, "drain: {timeout: 3s}")
		before[pool] = f.machines(pool)
	}
	f.rig.AddTemplate("silent", clusterapi.TemplateSpec{NeverJoins: true})
	f.rig.AddTemplate("huge", clusterapi.TemplateSpec{ProvisionError: "quota exceeded"})
	f.rig.AddTemplate("stale", clusterapi.TemplateSpec{KubeletVersion: "1.33.1"})
	f.rig.AddTemplate("good", clusterapi.TemplateSpec{})

	t.Log("The Machines are in a management cluster, of which the updater has to be told.")
	f.refused("stm pool cycle silent", "spec.clusterAPI.kubeconfigSecret")
	f.patchUpdate(`{"clusterAPI":{"kubeconfigSecret":"management"},"nodes":{"timeout":"20s"},"autoRepair":{"nodeMissing":"8s"}}`)
	f.refused("stm pool cycle silent", "management does not exist")
	f.giveKubeconfig()

	t.Log("New machines that do not come cost no old node, or one where nothing can be added first.")
	f.sh("stm pool cycle quota --template huge --max-surge 2 --max-unavailable 2; stm pool cycle gap --template stale --max-surge 0 --max-unavailable 2")
	f.refused("stm pool cycle silent --template silent --wait", "no new node has come for 20s", "has no node", "back on template silent-1")
	f.awaitCycle("quota", v1.CycleFailed, v1.ReasonMachinesNotComing, "quota exceeded")
	f.awaitCycle("gap", v1.CycleFailed, v1.ReasonMachinesNotComing, "runs Kubernetes 1.33.1, and not 1.33.4")
	for pool, kept := range map[string]string{"silent": "3", "quota": "3", "gap": "2"} {
		f.rig.AwaitMachines(pool, 3)
		f.equal("old machines of "+pool, f.kept(pool, before[pool]), kept)
		f.equal("deployment", f.deployment(pool), "3 "+pool+"-1"+ownStrategy)
	}
	f.equal("repairs", f.sh("kubectl -n shturval-update-system get shturvalupdate shturval-update -o 'jsonpath={.status.repairs.recent}'"), "")
	f.patchUpdate(`{"nodes":{"timeout":"30m"},"autoRepair":null}`)

	t.Log("A cycle is called off by --cancel, by the pool's deletion, and by somebody else's change.")
	f.sh("stm pool cycle silent; stm pool cycle quota --template huge; stm pool cycle gap --template huge")
	f.awaitCycle("silent", v1.CycleRunning, "has no node")
	f.awaitCycle("quota", v1.CycleRunning, "quota exceeded")
	f.awaitCycle("gap", v1.CycleRunning, "quota exceeded")
	f.manage(`patch machinedeployment gap --type merge -p '{"spec":{"template":{"spec":{"infrastructureRef":{"name":"gap-1"}}}}}'`)
	f.sh("kubectl -n shturval-update-system delete updatepool quota --wait=false")
	f.contains(f.sh("stm pool cycle silent --cancel --wait"), "called off")
	f.awaitCycle("gap", v1.CycleFailed, v1.ReasonChangedByOthers, "template")
	f.sh("kubectl -n shturval-update-system wait updatepool/quota --for delete --timeout %s", patience)
	for pool, kept := range map[string]string{"silent": "3", "quota": "3", "gap": "2"} {
		f.equal("old machines of "+pool, f.kept(pool, before[pool]), kept)
		f.equal("deployment", f.deployment(pool), "3 "+pool+"-1"+ownStrategy)
	}

	t.Log("A budget that blocks the last drain fails the cycle, and asking again resumes it.")
	last := before["db"][2]
	f.sh(pinnedDatabase, last)
	f.refused("stm pool cycle db --template good --wait", "with 2 of 3 nodes done", "Node "+last+" is not drained after 3s", "database", "keeps the strategy OnDelete")
	f.equal("deployment", f.deployment("db"), "3 good v1.33.4 OnDelete borrowed")
	f.awaitNoLeftovers()
	halfway := f.machines("db")

	t.Log("It waits for a person at a node that has the only copy of a volume.")
	f.sh(localVolume, last)
	f.contains(f.sh("kubectl delete deployment,pdb database; stm pool cycle db 2>&1"), "Warning: the cycle will wait, as node "+last+" has the only copy")
	f.awaitCycle("db", v1.CycleRunning, "a person", "PersistentVolume on-"+last)
	f.equal("cordon", f.sh("kubectl get node %s -o 'jsonpath={.spec.unschedulable}'", last), "")
	f.refused("stm uninstall --yes", "would be left to Cluster API", "only copy of PersistentVolume on-"+last)
	cycling := f.follow("stm pool cycle db --wait")
	cycling.awaitSaid("a person")
	f.sh("kubectl annotate node %s %s=true", last, v1.AllowVolumeLossAnnotation)
	cycling.end(true)
	f.equal("machines that were new already, and old ones", f.kept("db", halfway)+" "+f.kept("db", before["db"]), "2 0")
	f.equal("deployment", f.deployment("db"), "3 good"+ownStrategy)
	f.awaitNoLeftovers()
	f.awaitNoHooks()

	t.Log("An agent that crashes on new machines costs one node, until it runs there.")
	f.sh(`kubectl create namespace storage; kubectl -n storage create -f - <<EOF
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: x}, spec: {selector: {matchLabels: {app: x}},
  template: {metadata: {labels: {app: x}}, spec: {nodeSelector: {pool: db}, containers: [{name: x, image: "$MIRROR/samples/web:2.14.0"}]}}}}
EOF`)
	f.awaitReadyPods("storage", 3)
	f.SetStartup("storage", kubelet.Crashing)
	sound := f.machines("db")
	f.sh("stm pool cycle db")
	f.awaitCycle("db", v1.CycleRunning, "waits for DaemonSet storage/x", "keeps crashing")
	f.rig.AwaitMachines("db", 4)
	f.equal("old machines", f.kept("db", sound), "2")
	f.SetStartup("storage", kubelet.Quick)
	f.awaitCycle("db", v1.CycleCompleted)
	f.awaitNoLeftovers()

	t.Log("A cluster under a ClusterClass is refused, for a cycle and for an update in place.")
	// The webhooks would want the class to exist, and a cluster that was made from it.
	f.manage("delete validatingwebhookconfigurations,mutatingwebhookconfigurations --all")
	f.awaitManaged(`patch cluster prod --type merge -p '{"spec":{"topology":{"classRef":{"name":"standard"},"version":"v1.33.4"}}}'`)
	f.refused("stm pool cycle db", "under ClusterClass standard")
	f.load("2.15.0")
	f.ask("2.15.0")
	f.equal("floor", f.awaitUpdate(v1.PhaseBlocked, v1.ReasonManagedByTopology, "spec.topology").Status.Floor, "2.14.0")
}

// cycleFromDashboard sends what the dialog "Cycle nodes" does, for no surge and one node unavailable.
func (f managed) cycleFromDashboard(pool string) {
	address, stop, err := f.Dashboard(f.t.Context())
	f.must(err)
	defer stop()
	origin, _, _ := strings.Cut(address, "/?")
	curl := fmt.Sprintf("curl -sSf --noproxy '*' -b %[1]s/jar -c %[1]s/jar -H 'Origin: %s'", f.t.TempDir(), origin)
	root := f.sh("%s -o /dev/null -w '%%{redirect_url}' '%s'", curl, address)
	query := "?context=" + f.sh("kubectl config current-context") + "&pool=" + pool
	f.contains(f.sh("%s '%scycle-preview%s&maxSurge=25%%25&maxUnavailable=11%%25'", curl, root, query), `"most">13<`, `"fewest">8<`, "from template "+pool+"-1")
	f.contains(f.sh("%s '%scycle-preview%s&maxSurge=0'", curl, root, query), "both 0")
	const limits = "maxSurge=0&maxUnavailable=1"
	terms := f.sh(`%s '%scycle-preview%s&%s' | sed -n 's/.*name="terms" value="\([^"]*\)".*/\1/p'`, curl, root, query, limits)
	f.sh("%s -d '%s' --data-urlencode 'terms=%s' '%sstart-cycle%s'", curl, limits, html.UnescapeString(terms), root, query)
	f.awaitOutput("1", fmt.Sprintf("%s '%scluster%s' | grep -c 'Cycle running.*waiting for a deletion: machine %s'", curl, root, query, pool))
}
