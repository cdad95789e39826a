// Package operands says which Helm release causes a pod, in any namespace. It goes by the pod's owners and, where those
// lead to no release, by its namespace. It only reads.
package operands

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// Ref names an object in whatever version of its API.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

// String reads like "Pod shop/cart-0".
func (r Ref) String() string { return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// Key is what a client reads it by.
func (r Ref) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// The kinds of Kubernetes that make pods, and the pod itself.
var (
	Pod         = schema.GroupKind{Kind: "Pod"}
	Deployment  = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}
	ReplicaSet  = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}
	StatefulSet = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	DaemonSet   = schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"}
	Job         = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	CronJob     = schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}

	workloadKinds = []schema.GroupKind{Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob}
)

// Custom reports whether a kind comes from a CRD. Their groups have a dot, and Kubernetes' own have none or end in k8s.io.
// The Gateway API is the one such group of CRDs whose objects own pods.
func Custom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io") || kind.Group == "gateway.networking.k8s.io"
}

// Release is what the objects of a Helm release tell about the pods that it may cause.
type Release struct {
	Name types.NamespacedName

	objects sets.Set[Ref]
	// runsIn holds the namespaces of its workloads.
	runsIn sets.Set[string]
	// defines holds the resources of its CRDs, and reports those whose status its roles may write. The resource "*" stands for a group.
	defines, reports     sets.Set[schema.GroupResource]
	makesPods, hasCustom bool
}

// NewRelease returns a release without objects.
func NewRelease(name types.NamespacedName) Release {
	return Release{
		Name: name, objects: sets.New[Ref](), runsIn: sets.New[string](),
		defines: sets.New[schema.GroupResource](), reports: sets.New[schema.GroupResource](),
	}
}

// Add takes in an object of the release's manifest, hooks or crds folder, with its YAML.
func (r *Release) Add(o *metav1.PartialObjectMetadata, text string) {
	kind := o.GroupVersionKind().GroupKind()
	// A manifest does not say which kinds have no namespace, so each object is known under both names.
	r.objects.Insert(Ref{kind, o.Namespace, o.Name}, Ref{kind, "", o.Name})
	switch {
	case slices.Contains(workloadKinds, kind):
		r.runsIn.Insert(o.Namespace)
	case kind == apiextensionsv1.Kind("CustomResourceDefinition"):
		r.defines.Insert(schema.ParseGroupResource(o.Name))
	case kind.Group == rbacv1.GroupName && !forUsers(o):
		var role rbacv1.ClusterRole
		if yaml.Unmarshal([]byte(text), &role) == nil { // What is no role grants nothing.
			r.addRules(role.Rules)
		}
	case Custom(kind):
		r.hasCustom = true
	}
}

// forUsers finds a role that extends Kubernetes' view, edit or admin.
func forUsers(role *metav1.PartialObjectMetadata) bool {
	return slices.ContainsFunc([]string{"view", "edit", "admin"}, func(name string) bool {
		return role.Labels[rbacv1.GroupName+"/aggregate-to-"+name] == "true"
	})
}

// addRules learns what an operator looks after from its permissions, as many install their CRDs themselves or have them in another chart.
func (r *Release) addRules(rules []rbacv1.PolicyRule) {
	for _, rule := range rules {
		if covers(rule.Verbs, "create") && covers(rule.APIGroups, "", appsv1.GroupName, batchv1.GroupName) &&
			covers(rule.Resources, "pods", "deployments", "statefulsets", "daemonsets", "jobs") {
			r.makesPods = true
		}
		if !covers(rule.Verbs, "update", "patch") {
			continue
		}
		for _, resource := range rule.Resources {
			if name, part, _ := strings.Cut(resource, "/"); resource == rbacv1.ResourceAll || part == "status" || part == "finalizers" {
				for _, group := range rule.APIGroups {
					r.reports.Insert(schema.GroupResource{Group: group, Resource: name})
				}
			}
		}
	}
}

func covers(granted []string, wanted ...string) bool {
	return slices.ContainsFunc(granted, func(one string) bool { return one == "*" || slices.Contains(wanted, one) })
}

// operates is false for a chart that holds only CRDs, and for a permission to every group, as Argo CD has.
func (r *Release) operates(resource schema.GroupResource) bool {
	return len(r.runsIn) > 0 && r.defines.Has(resource) ||
		r.makesPods && r.reports.HasAny(resource, schema.GroupResource{Group: resource.Group, Resource: rbacv1.ResourceAll})
}

// MakesPods reports whether the release's roles let it create pods or workloads.
func (r *Release) MakesPods() bool { return r.makesPods }

// Reaches reports whether the release may cause pods outside the namespaces of its own workloads.
func (r *Release) Reaches() bool {
	return r.makesPods || r.hasCustom || len(r.defines) > 0 && len(r.runsIn) > 0
}
