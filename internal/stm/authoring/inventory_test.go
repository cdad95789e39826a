package authoring

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/release/addon"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func definition(kind, scope string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.example.com}
spec:
  group: example.com
  scope: %[3]s
  names: {kind: %[2]s, plural: %[1]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}, subresources: {status: {}}}]
`, strings.ToLower(kind), kind, scope)
}

func TestWhichPodsAreKubeadms(t *testing.T) {
	s := Inventory{Kubeadm: ordinary(t).Kubeadm, addons: []addon.Addon{{Name: addon.KubeProxy, Treatment: addon.LeftAlone}, {Name: addon.CoreDNS}}}
	for metadata, want := range map[string]bool{
		"namespace: kube-system, labels: {tier: control-plane}, ownerReferences: [{controller: true, kind: Node, name: a}]": true,
		"namespace: kube-system, ownerReferences: [{controller: true, kind: Node, name: a}]":                                false,
		"namespace: kube-system, ownerReferences: [{controller: true, kind: DaemonSet, name: kube-proxy}]":                  false,
		"namespace: kube-system, labels: {pod-template-hash: x}, ownerReferences: [{controller: true, name: coredns-x}]":    true,
		"namespace: kube-system, labels: {pod-template-hash: x}, ownerReferences: [{controller: true, name: coredns-2-x}]":  false,
		"namespace: dns, labels: {pod-template-hash: x}, ownerReferences: [{controller: true, name: coredns-x}]":            false,
	} {
		var pod corev1.Pod
		ok(t, yaml.Unmarshal([]byte("metadata: {"+metadata+"}"), &pod))
		if got := s.isKubeadms(&pod); got != want {
			t.Errorf("%s gave %t", metadata, got)
		}
	}
}

// TestObserveAnOperator has operands of the chart's own resource and of a user's.
func TestObserveAnOperator(t *testing.T) {
	server := sandbox.StartAPIServer(t)
	helmBinary, err := binaries.Tool(t.Context(), "helm")
	ok(t, err)
	// This is stm's own client, which does not know a custom kind beforehand.
	connected, err := admin.Connect(server.Config)
	ok(t, err)
	c := connected.Client
	enter(t, map[string]string{
		"op/Chart.yaml":                  "{apiVersion: v2, name: op, version: 1.2.0}",
		"op/crds/installation.yaml":      definition("Installation", "Cluster"),
		"op/crds/database.yaml":          definition("Database", "Namespaced"),
		"op/templates/installation.yaml": "{apiVersion: example.com/v1, kind: Installation, metadata: {name: default}}",
		"op/templates/operator.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: op}, spec: {selector: {matchLabels: {app: op}},
  template: {metadata: {labels: {app: op}}, spec: {containers: [{name: op, image: "a.io/op:1.2.0"}]}}}}`,
	})
	if out, err := exec.CommandContext(t.Context(), helmBinary, "--kubeconfig", server.Kubeconfig, "install", "op", "./op", "-n", "op", "--create-namespace").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	object := func(text string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		ok(t, yaml.Unmarshal([]byte(text), o))
		return o
	}
	installation := object("{apiVersion: example.com/v1, kind: Installation, metadata: {name: default}}")
	database := object("{apiVersion: example.com/v1, kind: Database, metadata: {name: pg, namespace: default}}")
	ok(t, c.Get(t.Context(), client.ObjectKeyFromObject(installation), installation))
	ok(t, c.Create(t.Context(), database))
	for name, owner := range map[string]*unstructured.Unstructured{"node": installation, "postgres": database, "shop": nil} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: "a.io/" + name + ":1"}}}}
		if owner != nil {
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
		}
		ok(t, c.Create(t.Context(), pod))
	}

	s, err := Observe(t.Context(), server.Config, c)
	ok(t, err)
	equal(t, fmt.Sprint(s.APIVersions), "[example.com/v1 example.com/v1/Database example.com/v1/Installation]")
	_, err = writeBaseline(t, s, BaselineOptions{})
	ok(t, err)
	for ref, want := range map[string]string{"a.io/node:1": "op", "a.io/postgres:1": "op", "a.io/shop:1": "top", "a.io/op:1.2.0": "top for op"} {
		equal(t, ref+" "+placesOf(t, ref), ref+" "+want)
	}
}
