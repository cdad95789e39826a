package operands_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/testr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const (
	operator = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator}}`
	template = `template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func crd(kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.example.com}, spec: {group: example.com, scope: %[3]s,
  names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind), kind, scope)
}

func role(group, resource string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}, rules: [
  {apiGroups: [%q], resources: [%q], verbs: ["*"]}, {apiGroups: [apps], resources: [deployments], verbs: [create]}]}`, group, resource)
}

func release(t *testing.T, namespace, name string, documents ...string) operands.Release {
	r := operands.NewRelease(types.NamespacedName{Namespace: namespace, Name: name})
	for _, text := range documents {
		o := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
		must(t, yaml.Unmarshal([]byte(text), o))
		r.Add(o, text)
	}
	return r
}

// cluster counts the objects that are read one by one.
type cluster struct {
	client.Client
	t    *testing.T
	gets int
}

func (c *cluster) Get(ctx context.Context, key client.ObjectKey, o client.Object, options ...client.GetOption) error {
	c.gets++
	return c.Client.Get(ctx, key, o, options...)
}

// add creates "KIND NAMESPACE/NAME", with more of its metadata or spec.
func (c *cluster) add(what string, owner *unstructured.Unstructured, metadata, spec string) *unstructured.Unstructured {
	c.t.Helper()
	kind, key, _ := strings.Cut(what, " ")
	namespace, name, _ := strings.Cut(key, "/")
	version := "example.com/v1"
	switch kind {
	case "Pod":
		version, spec = "v1", "containers: [{name: c, image: i}], "+spec
	case "Secret":
		version = "v1"
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet":
		version, spec = "apps/v1", "selector: {matchLabels: {a: b}}, "+template
	}
	o := &unstructured.Unstructured{}
	must(c.t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %q, %s}, spec: {%s}}", version, kind, name, namespace, metadata, spec), o))
	if owner != nil {
		o.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	}
	if namespace != "" {
		must(c.t, client.IgnoreAlreadyExists(c.Create(c.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
		must(c.t, client.IgnoreAlreadyExists(c.Create(c.t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}})))
	}
	must(c.t, c.Create(c.t.Context(), o))
	return o
}

// deploy adds a Deployment, and a pod with its name.
func (c *cluster) deploy(key string, owner *unstructured.Unstructured, metadata string) {
	set := c.add("ReplicaSet "+key+"-abc", c.add("Deployment "+key, owner, metadata, ""), "", "")
	c.add("Pod "+key, set, "labels: {pod-template-hash: abc}", "")
}

func startCluster(t *testing.T) *cluster {
	config := sandbox.StartAPIServer(t).Config
	var crds []*apiextensionsv1.CustomResourceDefinition
	for kind, scope := range map[string]string{"Installation": "Cluster", "Kafka": "Namespaced", "PodSet": "Namespaced", "Database": "Namespaced", "Canary": "Namespaced"} {
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{})
		must(t, yaml.Unmarshal([]byte(crd(kind, scope)), crds[len(crds)-1]))
	}
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{CRDs: crds})
	must(t, err)
	c, err := client.New(config, client.Options{Log: testr.New(t)})
	must(t, err)
	return &cluster{Client: c, t: t}
}

func TestIndex(t *testing.T) {
	c := startCluster(t)
	releases := []operands.Release{
		release(t, "tigera", "network", operator, role("example.com", "installations/status"), `{apiVersion: example.com/v1, kind: Installation, metadata: {name: default}}`),
		release(t, "kafka", "kafka", operator, crd("Kafka", ""), crd("PodSet", "")),
		release(t, "default", "database-crds", crd("Database", "")),
		release(t, "kube-system", "database", operator, role("example.com", "databases/status")),
		release(t, "shop", "shop", operator, `{apiVersion: example.com/v1, kind: Database, metadata: {name: orders}}`),
		release(t, "storage", "storage", operator),
		release(t, "delivery", "delivery", operator, crd("Canary", "")),
		release(t, "gitops", "gitops", operator, role("*", "*")),
	}
	c.deploy("tigera/operator", nil, "")
	c.deploy("calico/typha", c.add("Installation /default", nil, "", ""), "")
	c.add("Pod team/broker-0", c.add("PodSet team/brokers", c.add("Kafka team/events", nil, "", "image: i"), "", template), "", "")
	c.add("Pod shop/orders-1", c.add("Database shop/orders", nil, "", ""), "", "")
	adjusted := c.add("Database team/adjusted", nil, "", "template: {spec: {containers: [{name: main}, {name: sidecar, image: i}]}}")
	c.add("Pod team/adjusted-0", c.add("StatefulSet team/adjusted", adjusted, "", ""), "", "")
	c.add("Pod team/application", c.add("ReplicaSet team/application", c.add("Canary team/application", nil, "", template), "", ""), "", "")
	c.deploy("storage/attacher", nil, "")
	c.add("Pod storage/build-agent", nil, "", "restartPolicy: Never")
	c.add("Pod storage/helper", nil, "", "")
	c.add("Pod storage/manager", c.add("Secret storage/manager", nil, "", ""), "", "restartPolicy: Never")
	c.deploy("storage/other-release", nil, "annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: other}")
	c.deploy("storage/from-git", nil, "annotations: {argocd.argoproj.io/tracking-id: x}")
	c.deploy("kube-system/coredns", nil, "")
	c.add("Secret shop/neighbour", nil, "labels: {owner: helm, name: neighbour}", "")
	c.add("Pod shop/shared-namespace", nil, "", "")
	ring := c.add("Kafka team/ring", nil, "", "")
	ring.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(ring, ring.GroupVersionKind())})
	must(t, c.Update(t.Context(), ring))
	c.add("Pod team/ring", ring, "", "")

	t.Run("causes", func(t *testing.T) {
		want := map[string]string{
			"operator": "network:Own", "typha": "network:Made", "broker-0": "kafka:Operated", "orders-1": "shop:Made database:Operated",
			"adjusted-0": "database:Operated", "attacher": "storage:Beside", "ring": "kafka:Operated",
			"build-agent": "storage:Beside", "helper": "storage:Beside", "manager": "storage:Beside",
		}
		var pods corev1.PodList
		must(t, c.List(t.Context(), &pods))
		index := operands.NewIndex(c, releases)
		for _, pod := range pods.Items {
			causes, err := index.Causes(t.Context(), &pod)
			must(t, err)
			var got []string
			for _, cause := range causes {
				got = append(got, cause.Release.Name+":"+[]string{"Own", "Made", "Operated", "Beside"}[cause.Link])
			}
			if strings.Join(got, " ") != want[pod.Name] {
				t.Errorf("%s/%s is caused by %q, want %q", pod.Namespace, pod.Name, got, want[pod.Name])
			}
		}
	})

	t.Run("search", func(t *testing.T) {
		index := operands.NewIndex(c, releases)
		found, err := index.Workloads(t.Context())
		must(t, err)
		must(t, index.EachPod(t.Context(), func(_ *corev1.Pod, o operands.Operand) { found = append(found, o) }))
		var got []string
		for _, o := range found {
			got = append(got, o.String())
		}
		want := []string{
			"Deployment calico/typha", "Deployment storage/attacher", "StatefulSet team/adjusted", "Database shop/orders",
			"Pod storage/helper", "Secret storage/manager", "PodSet team/brokers", "Kafka team/ring",
		}
		if !slices.Equal(got, want) {
			t.Errorf("found %q, want %q", got, want)
		}
	})

	t.Run("intent", func(t *testing.T) {
		kafka := c.add("Kafka team/scaled", nil, "finalizers: [example.com/hold]", "replicas: 3")
		set := c.add("PodSet team/scaled", kafka, "", "image: i")
		intent := func(releases []operands.Release) string {
			got, err := operands.NewIndex(c, releases).Intent(t.Context(), operands.Ref{GroupKind: set.GroupVersionKind().GroupKind(), Namespace: "team", Name: "scaled"})
			must(t, err)
			return got
		}
		change, first := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`)), intent(releases)
		must(t, c.Patch(t.Context(), set, change))
		if got := intent(releases); got != first || got == "" {
			t.Errorf("the operator's own change turns %q into %q", first, got)
		}
		must(t, c.Patch(t.Context(), kafka, change))
		if got := intent(releases); got == first || got == "" {
			t.Errorf("a person's change turns %q into %q", first, got)
		}
		if got := intent(releases[:1]); got != "" {
			t.Errorf("for another release it is %q", got)
		}
		must(t, c.Delete(t.Context(), kafka))
		if got := intent(releases); got != "" {
			t.Errorf("during a deletion it is %q", got)
		}
	})

	t.Run("many owners are listed", func(t *testing.T) {
		index := operands.NewIndex(c, releases)
		c.gets = 0
		for i := range 1000 {
			owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: fmt.Sprint("gone-", i)}
			if i == 999 {
				owner.Name = "adjusted"
			}
			causes, err := index.Causes(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", OwnerReferences: []metav1.OwnerReference{owner}}})
			if must(t, err); (len(causes) > 0) != (i == 999) {
				t.Fatalf("the pod of %s is caused by %v", owner.Name, causes)
			}
		}
		if c.gets > 60 {
			t.Errorf("%d objects were read one by one", c.gets)
		}
	})
}
