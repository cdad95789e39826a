package hostcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// secret is the value of every planted edit. No finding may show it.
const secret = "hunter2"

type cluster struct{ *sandbox.Sandbox }

// TestInTheSandbox shares one sandbox. Each step builds on the one before.
func TestInTheSandbox(t *testing.T) {
	c := cluster{sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 2, Workers: 3})}
	t.Run("untouched", func(t *testing.T) {
		expect(t, Run(t.Context(), c.input(t, "1.34.3", "1.38.0")),
			"KubeadmAddons AddonLeftAlone DaemonSet kube-system/kube-proxy: does not have it", "KubeadmAddons AddonLeftAlone Deployment kube-system/coredns: does not have it")
	})
	t.Run("few permissions", c.testFewPermissions)
	t.Run("one of each problem", c.testProblems)
	t.Run("the remedies", c.testRemedies)
	t.Run("silent kubelets", c.testSilentKubelets)
}

func (c cluster) testFewPermissions(t *testing.T) {
	in, config := c.input(t, "1.35.0"), rest.CopyConfig(c.Config)
	config.Impersonate.UserName = "viewer"
	in.Client = must(kubernetes.NewForConfig(config))
	const all = "Nodes control-plane-1, control-plane-2, worker-1, worker-2, worker-3"
	expect(t, run(t, in),
		"Cgroups Unread ConfigMap kube-system/kubelet-config: forbidden",
		"DiskSpace CheckUnknown "+all+": nodes/proxy",
		"EtcdVersion Unread ConfigMap kube-system/kubeadm-config: forbidden",
		"KubeadmAddons Unread ConfigMap kube-system/kubeadm-config: forbidden",
		"KubeletSettings Unread ConfigMap kube-system/kubelet-config: forbidden",
		"RemovedSettings Unread ConfigMap kube-system/kubeadm-config: forbidden",
		"RemovedSettings Unread ConfigMap kube-system/kubelet-config: forbidden",
		"RemovedSettings CheckUnknown "+all+": nodes/proxy",
		"StaticPods Unread ConfigMap kube-system/kubeadm-config: forbidden")

	name := metav1.ObjectMeta{Name: "viewer"}
	must(c.Client.RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"nodes", "pods", "configmaps"}, Verbs: []string{"get", "list"}},
	}}, metav1.CreateOptions{}))
	must(c.Client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "viewer"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "viewer"}},
	}, metav1.CreateOptions{}))
	check(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := in.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err == nil, nil
	}))
	expect(t, run(t, in),
		"Cgroups CheckUnknown "+all+": nodes/proxy",
		"DiskSpace CheckUnknown "+all+": nodes/proxy",
		"KubeadmAddons Unread kube-proxy and CoreDNS: forbidden",
		"KubeletSettings CheckUnknown "+all+": nodes/proxy",
		"RemovedSettings CheckUnknown "+all+": nodes/proxy",
		"RemovedSettings Unread kube-proxy and CoreDNS: forbidden")
}

func (c cluster) testProblems(t *testing.T) {
	tune := func(k *kubeletconfig.KubeletConfiguration) { k.MaxPods, k.ClusterDomain = 250, secret }
	check(t,
		c.AddStaticPodFlag(t.Context(), "control-plane-2", "kube-apiserver", "--oidc-client-id="+secret),
		c.EditKubelet("worker-1", tune), c.EditKubelet("worker-3", tune),
		c.SetFreeDisk("control-plane-1", 18<<30), c.SetFreeDisk("worker-1", 18<<30), c.SetFreeDisk("worker-2", 10<<30),
		c.SetCgroupVersion("worker-2", 1),
		c.SetRuntime(t.Context(), "worker-1", "containerd://1.7.27"), c.SetRuntime(t.Context(), "worker-2", "docker://28.0.1"),
	)
	disks := []string{
		"DiskSpace DiskSpaceLow Node control-plane-1: 4 GiB free above the eviction threshold imagefs.available",
		"DiskSpace DiskSpaceLow Node worker-2: 1 GiB free above the eviction threshold nodefs.available",
	}
	expect(t, run(t, c.input(t, "1.37.2", "1.38.0-rc.1")),
		"Cgroups CgroupV1 Node worker-2: cgroup v1", disks[0], disks[1],
		"KubeletSettings KubeletEdited Nodes worker-1, worker-3: in clusterDomain, maxPods;",
		"Runtime RuntimeTooOld Node worker-1: install containerd 2.0 or later",
		"Runtime CheckUnknown Node worker-2: docker",
		"StaticPods StaticPodEdited Node control-plane-2: --oidc-client-id;")

	patched := c.input(t, "1.34.3")
	patched.PatchesDir = "/etc/kubernetes/patches"
	expect(t, run(t, patched), disks[0], disks[1],
		"KubeletSettings CheckUnknown Nodes worker-1, worker-3: unless a patch in /etc/kubernetes/patches",
		"StaticPods CheckUnknown Node control-plane-2: unless a patch in /etc/kubernetes/patches")
}

func (c cluster) testRemedies(t *testing.T) {
	c.appendTo(t, "kubeadm-config", "ClusterConfiguration", "apiServer: {extraArgs: [{name: oidc-client-id, value: "+secret+"}]}")
	c.appendTo(t, "kubelet-config", "kubelet", "maxPods: 250\nfailCgroupV1: false")
	check(t, c.SetFreeDisk("control-plane-1", 19<<30), c.SetFreeDisk("worker-2", 16<<30), c.SetKubeletVersion(t.Context(), "worker-3", "1.33.4"))
	const edited = "KubeletSettings KubeletEdited Node worker-1: in clusterDomain;"
	in := c.input(t, "1.37.2")
	expect(t, run(t, in), "Cgroups CgroupV1 Node worker-2: stops the new kubeadm. boot the host", edited)
	in.IgnorePreflightErrors = []string{"systemverification"}
	expect(t, run(t, in), edited)
}

func (c cluster) testSilentKubelets(t *testing.T) {
	check(t,
		c.SetKubeletReachable("worker-1", false), c.SetReady(t.Context(), "worker-2", false), c.SetReady(t.Context(), "worker-3", false),
		c.EditStaticPod(t.Context(), "control-plane-1", "etcd", func(spec *corev1.PodSpec) { spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: secret}} }),
		c.Client.CoreV1().Pods(metav1.NamespaceSystem).Delete(t.Context(), "etcd-control-plane-2", *metav1.NewDeleteOptions(0)),
	)
	expect(t, run(t, c.input(t, "1.34.3")),
		"DiskSpace CheckUnknown Node worker-1: no answer",
		"DiskSpace CheckUnknown Nodes worker-2, worker-3: not Ready",
		"KubeletSettings CheckUnknown Node worker-1: no answer",
		"KubeletSettings CheckUnknown Nodes worker-2, worker-3: not Ready",
		"RemovedSettings CheckUnknown Node worker-1: no answer",
		"RemovedSettings CheckUnknown Nodes worker-2, worker-3: not Ready",
		"StaticPods StaticPodEdited Node control-plane-1: etcd.local.extraEnvs",
		"StaticPods CheckUnknown Node control-plane-2: no mirror pod of etcd")
}

// run leaves out the notes on the add-ons, which a sandbox does not have.
func run(t *testing.T, in Input) report.Findings {
	return slices.DeleteFunc(Run(t.Context(), in), func(f report.Finding) bool { return f.Reason == v1.ReasonAddonLeftAlone })
}

func (c cluster) input(t *testing.T, route ...string) Input {
	seen := must(kubeadm.Observe(t.Context(), must(ctrlclient.New(c.Config, ctrlclient.Options{}))))
	return Input{Client: c.Client, Kubernetes: route, Nodes: seen.Nodes}
}

func (c cluster) appendTo(t *testing.T, name, key, lines string) {
	configMaps := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	object := must(configMaps.Get(t.Context(), name, metav1.GetOptions{}))
	object.Data[key] += lines + "\n"
	must(configMaps.Update(t.Context(), object, metav1.UpdateOptions{}))
}

// expect takes each finding as "CHECK REASON OBJECT: PART OF THE MESSAGE OR REMEDY".
func expect(t *testing.T, found report.Findings, want ...string) {
	t.Helper()
	var got []string
	for _, f := range found {
		if f.Unread {
			f.Reason = "Unread"
		}
		got = append(got, fmt.Sprintf("%s %s %s: %s. %s", f.Check, f.Reason, f.Object, f.Message, f.Remedy))
	}
	if !slices.EqualFunc(got, want, func(got, want string) bool {
		head, part, _ := strings.Cut(want, ": ")
		return strings.HasPrefix(got, head+": ") && strings.Contains(got, part) && !strings.Contains(got, secret)
	}) {
		t.Errorf("found:\n%s\nwant, without any value:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
