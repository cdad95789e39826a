package compatibility

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// cluster is a real API server with today's CRDs.
type cluster struct{ client.Client }

func TestStoredObjects(t *testing.T) {
	server := sandbox.StartAPIServer(t)
	crds, err := envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{Paths: []string{"../../charts/shturval-update/crds"}, ErrorIfPathMissing: true})
	ok(t, err)
	scheme, err := kubeclient.Scheme()
	ok(t, err)
	direct, err := client.New(server.Config, client.Options{Scheme: scheme})
	ok(t, err)
	c := cluster{client.WithFieldValidation(direct, metav1.FieldValidationStrict)}
	ok(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))

	t.Run("fields", func(t *testing.T) { checkFields(t, crds) })
	for name, object := range map[string]client.Object{
		"update.yaml": &v1.ShturvalUpdate{}, "channel.yaml": &v1.ShturvalUpdateChannel{}, "schedule.yaml": &v1.ShturvalUpdateSchedule{},
		"pool.yaml": &v1.ShturvalNodePool{}, "pool-in-cycle.yaml": &v1.ShturvalNodePool{}, "operation.yaml": &v1.ShturvalNodeOperation{},
	} {
		t.Run(name, func(t *testing.T) { c.roundTrip(t, name, object) })
	}
	t.Run("status owners", c.testOwners)
	t.Run("version record", c.testRecord)
	t.Run("admission ledger", c.testAdmissions)
	t.Run("repair ledger", c.testRepairs)
	t.Run("catalog and revisions", c.testChannel)
	t.Run("cordon", func(t *testing.T) { c.testCordon(t, server.Client) })
}

func (c cluster) create(t *testing.T, name string, object client.Object) {
	t.Helper()
	decode(t, name, object)
	ok(t, c.Create(t.Context(), object))
}

// roundTrip writes the object just as it was stored, and reads it through today's type.
func (c cluster) roundTrip(t *testing.T, name string, typed client.Object) {
	decode(t, name, typed.DeepCopyObject())
	var created, withStatus unstructured.Unstructured
	c.create(t, name, &created)
	decode(t, name, &withStatus)
	withStatus.SetResourceVersion(created.GetResourceVersion())
	ok(t, c.Status().Update(t.Context(), &withStatus))
	ok(t, c.Get(t.Context(), client.ObjectKeyFromObject(&created), typed))
	typed.GetObjectKind().SetGroupVersionKind(created.GroupVersionKind())
	wantKept(t, name, read(t, name), typed)
}

// checkFields covers those too that no pinned object has set.
func checkFields(t *testing.T, crds []*apiextensionsv1.CustomResourceDefinition) {
	today := sets.New[string]()
	var walk func(path string, schema apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		today.Insert(strings.TrimSpace(path + " " + schema.Type))
		for name, field := range schema.Properties {
			walk(path+"."+name, field)
		}
		if schema.Items != nil {
			walk(path+"[]", *schema.Items.Schema)
		}
	}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			walk(version.Name+"/"+crd.Spec.Names.Kind, *version.Schema.OpenAPIV3Schema)
		}
	}
	for field := range strings.Lines(string(read(t, "fields.txt"))) {
		if field = strings.TrimSpace(field); !today.Has(field) {
			t.Errorf("the CRDs have lost %s", field)
		}
	}
}
