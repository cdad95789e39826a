//go:build clusterapi

package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const (
	rolling  = "strategy: RollingUpdate, clusterAPI: {templates: [{kubernetes: 1.34.3, name: %s}]}"
	kubelets = "kubectl get nodes -o custom-columns=:status.nodeInfo.kubeletVersion --no-headers"
)

// versions counts the kubelets of some nodes, such as "2 v1.33.4 1 v1.34.3".
func (f managed) versions(selector string) string {
	return strings.Join(strings.Fields(f.sh("%s -l '%s' | sort | uniq -c", kubelets, selector)), " ")
}

func TestClusterAPIWindowClosesInMidCycle(t *testing.T) {
	f := startManaged(t, sandbox.Options{ControlPlanes: 1, UpdaterArgs: []string{"--set", "update.nodes.timeout=1000h", "--set", "update.autoRepair.enabled=false"}}, clusterapi.Options{})
	f.sh("kubectl -n shturval-update-system scale deployment shturval-update --replicas 0; kubectl -n web delete pdb web")
	f.addPool("web", 3, clusterapi.PoolOptions{KubeadmBootstrap: true}, fmt.Sprintf(rolling, "web-2")+", drain: {timeout: 1000h}")
	f.rig.AddTemplate("web-2", clusterapi.TemplateSpec{})
	f.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	before, clock := f.machines("web"), &settableClock{}
	f.sh(pinnedDatabase, before[1])
	f.patchUpdate(`{"waive":[{"check":"Drains","version":"2.15.0"}]}`)
	window := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1).Add(20 * time.Hour)
	clock.set(window)
	f.runControllers(clock)
	f.awaitChannel(v1.ReasonUpdatesAvailable, "2.15.0")
	f.sh(`stm schedule add --cron "0 20 * * *" --time-zone UTC --window 4h --allow-minor`)

	t.Log("The drain that is running is called off, and no machine is deleted.")
	f.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Pool web: 1 of 3 nodes done", "Draining node "+before[1], "database")
	film := f.record()
	clock.set(window.Add(4 * time.Hour))
	f.awaitUpdate(v1.PhasePaused, v1.ReasonWindowClosed)
	f.awaitCycle("web", v1.CyclePaused, "the update to go on")
	f.awaitNoLeftovers()
	f.sh("kubectl delete deployment,pdb database")
	f.equal("cordons", f.sh("kubectl get nodes -o name --field-selector spec.unschedulable=true"), "")

	t.Log("The pool waits with its surge, and only the update can call its cycle off.")
	f.refused("stm pool cycle web --cancel", "stm update cancel")
	f.equal("machines", film.extremes("web"), "most 4, fewest 3, in all 4")
	f.equal("versions", f.versions("pool=web"), "2 v1.33.4 2 v1.34.3")

	t.Log("A cycle that fails stops its update. Resumed after the window, it waits for the next.")
	f.patchPool("web", `{"drain":{"timeout":"10s"}}`)
	f.sh(pinnedDatabase, before[1])
	clock.set(window.AddDate(0, 0, 1))
	f.awaitUpdate(v1.PhaseFailed, v1.ReasonDrainBlocked, "To resume it: stm pool cycle web")
	clock.set(window.AddDate(0, 0, 1).Add(4 * time.Hour))
	f.awaitUpdate(v1.PhasePaused, v1.ReasonWindowClosed)
	f.contains(f.sh("kubectl delete deployment,pdb database; stm pool cycle web"), "when its update goes on")
	f.sh("kubectl -n shturval-update-system wait updatepool/web --for condition=Reconciling")
	f.equal("deployment", f.deployment("web"), "3 web-2 v1.34.3 OnDelete borrowed")
	f.patchPool("web", `{"drain":null}`)

	clock.set(window.AddDate(0, 0, 2))
	f.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	f.equal("machines", film.extremes("web"), "most 4, fewest 3, in all 6")
	f.equal("versions", f.versions("pool=web"), "3 v1.34.3")
	f.equal("deployment", f.deployment("web"), "3 web-2 v1.34.3 RollingUpdate 2/1")
	f.equal("work on hosts", f.work(), "control-plane:control-plane-1 kubelet:control-plane-1")
	f.awaitNoLeftovers()
}

func TestClusterAPIUpdateCycleAndRepairAtOnce(t *testing.T) {
	f := startManaged(t, sandbox.Options{ControlPlanes: 1}, clusterapi.Options{})
	f.sh("kubectl -n web delete pdb web")
	f.addPool("web", 4, clusterapi.PoolOptions{}, "strategy: RollingUpdate, autoRepair: {notReady: 2s}")
	f.addPool("metal", 4, clusterapi.PoolOptions{}, "maxUnavailable: 2, autoRepair: {notReady: 2s}")
	f.addPool("batch", 2, clusterapi.PoolOptions{}, "")
	f.addApp("shop", "web", 4)
	f.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})

	t.Log("A missing template blocks the update before anything changes.")
	f.refused("stm update plan 2.15.0 >&2", "Machines", "pool web names no machine template for Kubernetes 1.34.3")
	f.patchPool("web", `{"clusterAPI":{"templates":[{"kubernetes":"1.34.3","name":"web-2"}]}}`)
	f.ask("2.15.0")
	f.awaitUpdate(v1.PhaseBlocked, v1.ReasonTemplateMissing, "StubMachineTemplate fleet/web-2 does not exist")
	f.sh("stm update pause")
	f.rig.AddTemplate("web-2", clusterapi.TemplateSpec{ProvisionError: "no such image"})
	f.rig.AddTemplate("web-3", clusterapi.TemplateSpec{})
	f.rig.AddTemplate("batch-2", clusterapi.TemplateSpec{})
	metal, hold := f.machines("metal"), make(chan struct{})
	f.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if task.Action == hosttask.Kubelet && strings.HasPrefix(node, "metal-") {
			return sandbox.Outcome{Hold: hold}
		}
		return sandbox.Outcome{}
	})
	f.sh("stm update resume")

	t.Log("A node that is down for the update is left alone. Another that dies is repaired, and a third pool is cycled by hand.")
	f.awaitCycle("web", v1.CycleRunning, "no such image")
	f.awaitOutput("2", "kubectl -n shturval-update-system get nodeoperation | grep -c 'metal-.*UpdatingKubelet'")
	f.awaitOutput("2 v1.34.3", kubelets+" -l pool=batch | sort | uniq -c | xargs")
	f.awaitOutput("", "kubectl -n shturval-update-system get nodeoperation -o name | grep batch- || true")
	film, busy := f.record(), f.sh("kubectl -n shturval-update-system get nodeoperation | grep -m1 -o '^metal-[^ ]*'")
	idle := f.sh("kubectl get nodes -l pool=metal --field-selector spec.unschedulable=false -o 'jsonpath={.items[0].metadata.name}'")
	f.setReady(busy, false)
	f.awaitEvent(both, busy, v1.ReasonNodeBusy, "is being worked on")
	f.refused("stm pool cycle batch", "its replacement would run 1.33.4")
	f.SetStartup("default", kubelet.Slow)
	f.patchPool("web", `{"clusterAPI":{"templates":[{"kubernetes":"1.34.3","name":"web-3"}]}}`)
	f.awaitCycle("web", v1.CycleRunning, "is isolated")
	release := f.rig.HoldTeardown()
	f.sh("stm pool cycle batch --kubernetes 1.34.3 --template batch-2")
	f.kill(idle)
	f.awaitOutput("Repair Replace Replace Update Update", "kubectl -n shturval-update-system get nodeoperation --no-headers -o custom-columns=:spec.reason | sort | xargs")
	release()
	f.SetStartup("default", kubelet.Quick)
	f.setReady(busy, true)
	close(hold)

	u := f.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	f.awaitCycle("batch", v1.CycleCompleted)
	f.awaitRepairs("metal", "NotReady:Completed")
	f.equal("versions", f.versions(""), "11 v1.34.3")
	f.equal("metal's machines that are left", f.kept("metal", metal), "3")
	f.contains(film.extremes("web"), "most 5, fewest 4")
	f.equal("batch", film.extremes("batch"), "most 3, fewest 2, in all 4")
	f.equal("pods", film.fewestPods("shop"), "4")
	f.equal("deployment", f.deployment("web"), "4 web-3 v1.34.3 RollingUpdate 2/1")
	f.equal("stage", u.Status.Stages[3].Message, "Every node is on Kubernetes 1.34.3")

	t.Log("Only the pool that was updated in place still has an old template.")
	f.sh("kubectl -n shturval-update-system wait shturvalupdate/shturval-update --for condition=TemplatesOutdated")
	f.contains(f.sh("stm update status"), "nodes run: MachineDeployment metal (StubMachineTemplate metal-1, Kubernetes 1.33.4). To")
	f.awaitNoLeftovers()
	f.awaitNoHooks()
}

func TestClusterAPIControlPlane(t *testing.T) {
	const controlPlanes = "node-role.kubernetes.io/control-plane"
	f := startManaged(t, sandbox.Options{ControlPlanes: 3, Workers: 1}, clusterapi.Options{ControlPlane: clusterapi.Kubeadm, Separate: true})
	f.sh("kubectl -n web delete pdb web")
	f.addPool("web", 2, clusterapi.PoolOptions{KubeadmBootstrap: true}, fmt.Sprintf(rolling, "new"))
	f.rig.AddTemplate("new", clusterapi.TemplateSpec{})
	f.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	f.refused("stm update plan 2.15.0 >&2", "is under a KubeadmControlPlane", "kubeconfigSecret", "a snapshot on their disks")
	f.giveKubeconfig()
	f.patchUpdate(`{"clusterAPI":{"kubeconfigSecret":"management"}}`)
	f.applyPool("control-plane", "nodeSelector: {matchLabels: {"+controlPlanes+": ''}}, "+fmt.Sprintf(rolling, "new"))

	t.Log("A control plane is repaired only while the others are sound.")
	f.must(f.SetReady(t.Context(), "control-plane-2", false))
	f.refused("stm node repair control-plane-3", "etcd could lose its quorum", "control-plane-2")
	f.patchUpdate(`{"autoRepair":{"notReady":"3s"}}`)
	f.awaitOutput("NotReady Completed", "kubectl -n shturval-update-system get updatepool control-plane -o 'jsonpath={..recent[*].cause} {..recent[*].state}'")
	f.awaitNoLeftovers()

	f.sh(`kubectl -n kube-system create deployment coredns --image registry.k8s.io/coredns/coredns:v1.11.3 --replicas 0 --field-manager kubeadm
kubectl -n kube-system patch deployment coredns -p '{"spec":{"replicas":1,"template":{"spec":{"nodeSelector":{"no":"node"}}}}}'
kubectl -n kube-system create service clusterip kube-dns --tcp 53`)

	t.Log("The control plane goes first, each node through our drain. In a pause, the machine that is due keeps serving.")
	f.sh(`kubectl create namespace slow; kubectl -n slow create deployment agent --image "$MIRROR/samples/web:2.14.0" --replicas 0
kubectl -n slow patch deployment agent -p '{"spec":{"replicas":3,"template":{"spec":{"nodeSelector":{"%s":""},"tolerations":[{"key":"%[1]s"}]}}}}'
kubectl -n slow rollout status deployment agent`, controlPlanes)
	f.SetStartup("slow", kubelet.Slow)
	plan := f.sh("stm update plan 2.15.0 --waive EtcdSnapshot")
	t.Log(plan)
	f.contains(plan, "web: its 2 nodes are replaced, with at most 1 more and 0 unavailable")
	f.sh("stm update start 2.15.0 --waive EtcdSnapshot --yes")
	f.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Pool control-plane: ", "slow/agent", "is isolated")
	f.sh("stm update pause")
	f.awaitCycle("control-plane", v1.CyclePaused)
	f.awaitNoLeftovers()
	f.awaitManaged("get machines -o yaml | grep -q WaitingForPreDrainHook")
	f.equal("cordons", f.sh("kubectl get nodes -o name --field-selector spec.unschedulable=true"), "")
	f.equal("workers", f.versions("!"+controlPlanes)+", "+f.deployment("web"), "3 v1.33.4, 2 web-1"+ownStrategy)
	f.SetStartup("slow", kubelet.Quick)
	f.sh("stm update resume")
	f.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	f.equal("versions", f.versions(""), "6 v1.34.3")
	f.equal("work on hosts", f.work(), "kubelet:worker-1")
	f.equal("control plane", f.manage("get kubeadmcontrolplane -o 'jsonpath={..spec.version} {..infrastructureRef.name} {..metadata.annotations}'"),
		`v1.34.3 new {"update.shturval.dev/coredns-tag":"v1.12.1"}`)
	f.equal("its images", f.manage("get kubeadmcontrolplane -o 'jsonpath={..clusterConfiguration.imageRepository} {..dns.imageTag}'"), f.Mirror+" v1.12.1")
	if controlPlane, web := f.awaitCycle("control-plane", v1.CycleCompleted), f.awaitCycle("web", v1.CycleCompleted); web.StartTime.Before(controlPlane.EndTime) {
		t.Errorf("the workers began at %s, and the control plane ended at %s", web.StartTime, controlPlane.EndTime)
	}
	f.awaitNoLeftovers()
	f.awaitNoHooks()
}
