package scenario

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const (
	lateNodes = "kubectl -n shturval-update-system get shturvalupdate shturval-update -o jsonpath='{.status.lateNodes.names}'"
	hostOf    = `kubectl get node %s -o jsonpath='{.status.nodeInfo.kubeletVersion} {.status.nodeInfo.containerRuntimeVersion} {.metadata.annotations.update\.shturval\.dev/host}'`
)

func TestHostChangesAndOutdatedNodes(t *testing.T) {
	c := start(t, sandbox.Options{ControlPlanes: 1, Workers: 1})
	join := func(name string) {
		c.must(c.Join(t.Context(), sandbox.NodeSpec{Name: name, Version: "1.32.3"}))
		c.awaitOutput(fmt.Sprintf("[%q]", name), lateNodes)
	}

	t.Log("A node that joins an adopted cluster on an old version is reported, and is left alone until it is asked for.")
	join("late-1")
	c.contains(c.sh("stm update status"), "Behind the installed release 2.14.0: late-1", "stm node update late-1")
	c.equal("work", c.work(), "")
	c.contains(c.sh("stm node update worker-1 -o json"), `"changed": false`)
	c.OnHostTask(func(string, hosttask.Task) sandbox.Outcome { return sandbox.Outcome{Fail: "no route to the mirror"} })
	var pods int32
	c.must(c.EditKubelet("late-1", func(k *kubeletconfig.KubeletConfiguration) { pods, k.MaxPods = k.MaxPods, 250 }))
	c.refused("stm node update late-1", "has not passed KubeletSettings")
	c.awaitOutput("", ours+"get nodeoperation -o name")
	c.must(c.EditKubelet("late-1", func(k *kubeletconfig.KubeletConfiguration) { k.MaxPods = pods }))
	c.must(c.SetFreeDisk("late-1", 1<<20))
	c.refused("stm node update late-1", "has not passed DiskSpace", "--waive DiskSpace")
	c.awaitOutput("", ours+"get nodeoperation -o name")
	c.refused("stm node update late-1 --waive DiskSpace", "cannot be prepared, and is untouched: no route to the mirror")
	c.must(c.SetFreeDisk("late-1", 50<<30))
	c.equal("nodes", c.nodes(), "control-plane-1=v1.33.4 late-1=v1.32.3 worker-1=v1.33.4")
	c.sh("kubectl -n shturval-update-system delete shturvalnodeoperation late-1")
	staged := make(chan struct{})
	c.OnHostTask(func(string, hosttask.Task) sandbox.Outcome { return sandbox.Outcome{Hold: staged} })
	before := len(c.HostTasks())
	c.startOperation("late-1", "Update")
	c.awaitHostPod(hosttask.Prepare, "late-1")
	c.patchUpdate(`{"helmTimeout":"11m"}`)
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)
	close(staged)
	c.contains(c.sh("stm node update late-1"), "late-1 is up to date")
	c.equal("tasks, as an update at rest leaves the staging alone", fmt.Sprint(len(c.HostTasks())-before), "2")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.33.4 late-1=v1.33.4 worker-1=v1.33.4")
	c.awaitOutput("", lateNodes)

	t.Log("A release on the same Kubernetes changes each host while it is drained.")
	shell, err := os.ReadFile("/bin/sh")
	c.must(err)
	c.publish(samples.Release{
		Version: "2.14.1", VersionsYAML: versionMap(6, `{version: 2.14.1, kubernetes: 1.33.4, from: "2.14.0"}`),
		ReleaseYAML: strings.TrimSuffix(samples.KubernetesOnly, "}") + `,
  host: {components: [{name: containerd, version: 2.2.0, programs: {"{{ .Platform }}": binary}}], script: host.sh, reboot: true}}`,
		Files: map[string]string{"binary": string(shell), "host.sh": "#!/bin/sh\n"},
	})
	c.sh("stm update refresh")
	c.contains(c.sh("stm update plan 2.14.1"), "Kubernetes:  1.33.4\n", "Hosts:       containerd 2.2.0, a script, a reboot")
	var failed atomic.Bool
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if node == "worker-1" && task.Action == hosttask.Kubelet && !failed.Swap(true) {
			return sandbox.Outcome{Fail: "host-script: exit status 1: the disk is full"}
		}
		return sandbox.Outcome{}
	})
	c.ask("2.14.1")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, "worker-1", "the disk is full")
	c.equal("a host whose task has failed", c.sh(hostOf, "worker-1"), "v1.33.4 containerd://2.1.4")

	t.Log("A node's word that its task was run again is checked with the host.")
	c.sh("kubectl annotate node worker-1 %s=$(kubectl -n shturval-update-system get shturvalnodeoperation worker-1 -o jsonpath='{.metadata.uid}')", hosttask.RetriedAnnotation)
	c.awaitOutput("", "kubectl get node worker-1 -o yaml | grep "+hosttask.RetriedAnnotation+" || true")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, "the disk is full")
	c.sh("kubectl -n shturval-update-system delete shturvalnodeoperation worker-1")
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.14.1")
	const changed = "v1.33.4 containerd://2.2.0 release=2.14.1"
	c.equal("a changed host", c.sh(hostOf, "worker-1"), changed)
	c.equal("work", c.work(), "kubelet:late-1 kubelet:control-plane-1 kubelet:late-1 kubelet:worker-1 kubelet:worker-1")

	t.Log("The next outdated node gets all of that in a window, once it passes the checks.")
	join("late-2")
	c.must(c.SetFreeDisk("late-2", 1<<20))
	before = len(c.HostTasks())
	c.sh(`stm schedule add always --cron "0 * * * *" --window 2h`)
	c.awaitOutput("", "stm update status -o json | grep -q 'late-2 has not passed DiskSpace'")
	c.equal("tasks on a node that has failed a check", fmt.Sprint(len(c.HostTasks())-before), "0")
	c.must(c.SetFreeDisk("late-2", 50<<30))
	c.patchUpdate(`{"helmTimeout":"12m"}`)
	c.awaitOutput(changed, fmt.Sprintf(hostOf, "late-2"))
	c.awaitOutput("", lateNodes)
	c.awaitOutput("", "kubectl -n shturval-update-system get shturvalnodeoperations -o name")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.33.4 late-1=v1.33.4 late-2=v1.33.4 worker-1=v1.33.4")
	for i, task := range slices.DeleteFunc(c.HostTasks(), func(task sandbox.HostTask) bool { return task.Action != hosttask.Kubelet }) {
		withHost, late := i > 0, i == 0 || task.Node == "late-2"
		if !task.Cordoned || task.KeepKubelet == late || task.Reboot != withHost || (task.Script != "") != withHost || (len(task.Components) == 1) != withHost {
			t.Errorf("task %d is %+v", i, task)
		}
	}
}
