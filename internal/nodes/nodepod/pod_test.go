package nodepod_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

var (
	node                 = kubeadm.Node{Name: "cp.example.com", Platform: "linux/arm64", ControlPlane: true}
	armPrograms, pausing = digest.FromString("arm64"), digest.FromString("pause")
)

func template() nodepod.Template {
	return nodepod.Template{
		Image:   "mirror/updater",
		Channel: v1.ShturvalUpdateChannelSpec{Repository: "mirror/platform", CABundle: "line 1\nline 2", PlainHTTP: true},
		Kubernetes: &bundle.Kubernetes{
			Version:  "1.34.3",
			Programs: map[string]bundle.Artifact{"linux/amd64": {Digest: digest.FromString("amd64")}, "linux/arm64": {Path: "programs", Digest: armPrograms}},
			Images:   []bundle.Image{{Artifact: bundle.Artifact{Path: "pause", Tag: "3.10", Digest: pausing}}},
		},
		Rollout: kubeadm.Rollout{
			Cluster: &kubeadm.Cluster{Config: kubeadm.Config{KubernetesVersion: "v1.33.4", ImageRepository: "nodes"}},
			Target:  version.MustParseSemantic("1.34.3"),
		},
	}
}

func specOf(t *testing.T, template nodepod.Template, action hosttask.Action) corev1.PodSpec {
	t.Helper()
	pod, err := template.Pod(action, node, "attempt")
	if err != nil {
		t.Fatal(err)
	}
	return pod.Spec
}

func TestThePodCarriesItsTask(t *testing.T) {
	template := template()
	template.Settings = v1.KubeadmSettings{PatchesDir: "/patches", IgnorePreflightErrors: []string{"Swap"}}
	for _, action := range []hosttask.Action{hosttask.Prepare, hosttask.ControlPlane, hosttask.Kubelet} {
		want := hosttask.Task{
			Action: action, Attempt: "attempt", Node: "cp.example.com", Version: "1.34.3", Repository: "mirror/platform", PlainHTTP: true, CA: "line 1\nline 2",
			ProgramsPath: "programs", Programs: armPrograms, Images: []hosttask.Image{{Ref: "nodes/pause:3.10", Digest: pausing}},
			First: action == hosttask.ControlPlane, PatchesDir: "/patches", IgnorePreflightErrors: []string{"Swap"},
		}
		args := specOf(t, template, action).Containers[0].Args
		if got, err := hosttask.ParseTask(args[1:]); args[0] != "host" || err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v; want %+v", args, got, err, want)
		}
	}
	template.Rollout.Config.KubernetesVersion = "v1.34.3"
	if args := specOf(t, template, hosttask.ControlPlane).Containers[0].Args; slices.Contains(args, "--first") {
		t.Errorf("a second control plane gets %q", args)
	}
}

func TestThePodRunsWhileTheClusterIsAway(t *testing.T) {
	spec := specOf(t, template(), hosttask.Kubelet)
	c := spec.Containers[0]
	for what, holds := range map[string]bool{
		"needs no scheduler":           spec.NodeName == node.Name,
		"needs no pod network":         spec.HostNetwork && spec.DNSPolicy == corev1.DNSDefault,
		"needs no registry twice":      c.ImagePullPolicy == corev1.PullIfNotPresent,
		"tolerates every taint":        slices.Contains(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists}),
		"can enter the host":           spec.HostPID && *c.SecurityContext.Privileged && *c.SecurityContext.RunAsUser == 0,
		"does not repeat a failure":    spec.RestartPolicy == corev1.RestartPolicyNever,
		"holds no token and no Secret": !*spec.AutomountServiceAccountToken && len(c.Env)+len(spec.ImagePullSecrets)+len(spec.Volumes) == 0,
	} {
		if !holds {
			t.Errorf("want a pod that %s, got %+v", what, spec)
		}
	}
}

func TestCredentialsStayOutOfTheArguments(t *testing.T) {
	template := template()
	template.Channel.PullSecret, template.Settings.PatchesDir = "login", "/$("+hosttask.CredentialsVariable+")/$$"
	spec := specOf(t, template, hosttask.Kubelet)
	c := spec.Containers[0]
	// The kubelet turns each $$ into one $, and expands nothing after it.
	if want := "--patches=/$$(" + hosttask.CredentialsVariable + ")/$$$$"; !slices.Contains(c.Args, want) {
		t.Errorf("the arguments %q lack %s", c.Args, want)
	}
	if env := c.Env[0]; env.Name != hosttask.CredentialsVariable || env.ValueFrom.SecretKeyRef.Name != "login" || spec.ImagePullSecrets[0].Name != "login" {
		t.Errorf("got the environment %v and the pull Secrets %v", c.Env, spec.ImagePullSecrets)
	}
}

func TestANodeOfAnotherPlatformGetsNoPod(t *testing.T) {
	_, err := template().Pod(hosttask.Prepare, kubeadm.Node{Name: "win", Platform: "windows/amd64"}, "attempt")
	if p, ok := errors.AsType[*report.Problem](err); !ok || p.Reason != v1.ReasonPlatformMissing {
		t.Errorf("got error %v", err)
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("node-", 12), map[string]bool{}
	for _, node := range []string{"a.one.example", "a.two.example", "10.0.0.1", long + "1", long + "2"} {
		for _, action := range []hosttask.Action{hosttask.Prepare, hosttask.ControlPlane, hosttask.Kubelet} {
			for _, attempt := range []string{"first", "second"} {
				name := nodepod.Name(action, node, attempt)
				if faults := validation.IsDNS1123Label(name); len(faults) > 0 || seen[name] {
					t.Errorf("%s is taken, or not valid: %v", name, faults)
				}
				seen[name] = true
			}
		}
	}
}
