package model

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// kind is one that the model serves.
type kind struct {
	schema.GroupVersionKind
	resource string
	scope    meta.RESTScope
	goType   reflect.Type
}

// customKind is an operator's, of which the updater has no type.
var customKind = schema.GroupVersionKind{Group: "databases.example.com", Version: "v1", Kind: "Database"}

var (
	scheme = newScheme()
	codecs = serializer.NewCodecFactory(scheme)
	kinds  = slices.Concat(
		kindsOf(meta.RESTScopeRoot, &corev1.Node{}, &corev1.Namespace{}, &corev1.PersistentVolume{}),
		kindsOf(meta.RESTScopeNamespace,
			&corev1.Pod{}, &corev1.ConfigMap{}, &corev1.Service{}, &corev1.PersistentVolumeClaim{},
			&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{},
			&policyv1.PodDisruptionBudget{}, &networkingv1.NetworkPolicy{},
			&v1.ShturvalUpdate{}, &v1.ShturvalUpdateChannel{}, &v1.ShturvalNodePool{}, &v1.ShturvalNodeOperation{}, newCustom()),
	)
)

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(s))
	utilruntime.Must(v1.AddToScheme(s))
	return s
}

func newCustom() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(customKind)
	return object
}

func kindsOf(scope meta.RESTScope, objects ...client.Object) (all []kind) {
	for _, object := range objects {
		names, _, err := scheme.ObjectKinds(object)
		utilruntime.Must(err)
		plural, _ := meta.UnsafeGuessKindToResource(names[0])
		all = append(all, kind{names[0], plural.Resource, scope, reflect.TypeOf(object)})
	}
	return all
}

func kindOf(object client.Object) kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.goType == reflect.TypeOf(object) })]
}

func (k kind) empty() client.Object { return reflect.New(k.goType.Elem()).Interface().(client.Object) }

func (k kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.resource}
}

// Mapper takes the place of discovery.
func Mapper() meta.RESTMapper {
	var groups []schema.GroupVersion
	for _, k := range kinds {
		if !slices.Contains(groups, k.GroupVersion()) {
			groups = append(groups, k.GroupVersion())
		}
	}
	mapper := meta.NewDefaultRESTMapper(groups)
	for _, k := range kinds {
		mapper.Add(k.GroupVersionKind, k.scope)
	}
	return mapper
}
