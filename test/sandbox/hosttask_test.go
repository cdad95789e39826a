package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const kubeletVersions = "{.items[*].status.nodeInfo.kubeletVersion}"

func (c cluster) task(action hosttask.Action, attempt string) hosttask.Task {
	return hosttask.Task{
		Action: action, Attempt: attempt, Version: "1.34.3", First: true,
		Repository: c.Mirror, ProgramsPath: "text", Programs: c.text,
		Images: []hosttask.Image{{Ref: c.Mirror + "/text:v1", Digest: c.text}},
	}
}

// begin starts a node pod and returns "pod/NAME".
func (c cluster) begin(t *testing.T, node string, task hosttask.Task) string {
	t.Helper()
	return "pod/" + must(c.Client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "task-"},
		Spec: corev1.PodSpec{
			NodeName:      node,
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: c.Mirror + "/text:v1", Args: append([]string{"host"}, task.Args()...)}},
		},
	}, metav1.CreateOptions{})).Name
}

func (c cluster) succeeds(t *testing.T, node string, task hosttask.Task) {
	t.Helper()
	c.await(t, c.begin(t, node, task), "{.status.phase}", "Succeeded")
}

func (c cluster) fails(t *testing.T, task hosttask.Task, want string) {
	t.Helper()
	pod := c.begin(t, "worker-2", task)
	c.await(t, pod, "{.status.phase}", "Failed")
	if got := c.kubectl(t, "get", pod, "--output=jsonpath={..terminated.message}"); !strings.Contains(got, want) {
		t.Errorf("the termination message is %q, want %q in it", got, want)
	}
}

func (c cluster) testFailingHostTasks(t *testing.T) {
	c.fails(t, c.task(hosttask.Kubelet, "unprepared"), "never prepared")
	moved := c.task(hosttask.Prepare, "moved tag")
	moved.Images[0].Digest = digest.FromString("another image")
	c.fails(t, moved, "in the release")
	absent := c.task(hosttask.Prepare, "no binaries")
	absent.Programs = digest.FromString("other binaries")
	c.fails(t, absent, "MANIFEST_UNKNOWN")

	defer c.OnHostTask(nil)
	c.OnHostTask(func(string, hosttask.Task) sandbox.Outcome { return sandbox.Outcome{Fail: "disk full"} })
	c.fails(t, c.task(hosttask.Prepare, "told to fail"), "disk full")
	c.OnHostTask(func(string, hosttask.Task) sandbox.Outcome { return sandbox.Outcome{Pretend: true} })
	c.succeeds(t, "worker-2", c.task(hosttask.Kubelet, "told to pretend"))
	c.await(t, "nodes", kubeletVersions, "v1.33.4 v1.33.4 v1.33.4")
}

func (c cluster) testUpgrade(t *testing.T) {
	c.succeeds(t, "control-plane-1", c.task(hosttask.Prepare, "1"))
	c.succeeds(t, "worker-1", c.task(hosttask.Prepare, "1"))
	c.succeeds(t, "control-plane-1", c.task(hosttask.ControlPlane, "1"))
	if got := must(c.Client.Discovery().ServerVersion()).GitVersion; got != "v1.34.3" {
		t.Errorf("the API server is on %s, want v1.34.3", got)
	}
	c.await(t, "pod/kube-scheduler-control-plane-1 --namespace=kube-system",
		"{.status.containerStatuses[0]['image', 'ready']}", c.Mirror+"/kube-scheduler:v1.34.3 true")
	if got := c.kubectl(t, "get", "configmap/kubeadm-config", "--namespace=kube-system", "--output=yaml"); !strings.Contains(got, "kubernetesVersion: v1.34.3") {
		t.Errorf("kubeadm-config was not updated:\n%s", got)
	}

	// A held task outlives its pod, and the next pod of that attempt attaches to it.
	c.kubectl(t, "cordon", "worker-1")
	before, release := len(c.HostTasks()), make(chan struct{})
	c.OnHostTask(func(string, hosttask.Task) sandbox.Outcome { return sandbox.Outcome{Hold: release} })
	pod := c.begin(t, "worker-1", c.task(hosttask.Kubelet, "1"))
	c.await(t, pod, "{.status.phase}", "Running")
	c.kubectl(t, "delete", "--timeout=1m", pod)
	close(release)
	c.succeeds(t, "worker-1", c.task(hosttask.Kubelet, "1"))
	c.await(t, "nodes", kubeletVersions, "v1.33.4 v1.34.3 v1.33.4")
	tasks := c.HostTasks()[before:]
	if len(tasks) != 1 || !tasks[0].Cordoned || !slices.Contains(tasks[0].Pods, "default/"+strings.TrimPrefix(pod, "pod/")) {
		t.Errorf("recorded %+v, want one task on a cordoned node that has %s", tasks, pod)
	}

	c.kubectl(t, "scale", "deployment/server", "--replicas=3")
	c.await(t, "deployment/server", "{.status.availableReplicas}", "3")
}
