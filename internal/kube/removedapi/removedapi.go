// Package removedapi knows in which version Kubernetes removes each of its APIs, and finds those that clients still use.
package removedapi

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// API is one version of a built-in kind, with the Kubernetes version that no longer serves it.
type API struct {
	schema.GroupVersionKind
	Removed *version.Version
}

// String reads like "policy/v1beta1 PodDisruptionBudget".
func (a API) String() string { return fmt.Sprintf("%s %s", a.GroupVersion(), a.Kind) }

// GoneIn reports whether that Kubernetes version, or an earlier one, removes the API.
func (a API) GoneIn(kubernetes *version.Version) bool { return kubernetes.AtLeast(a.Removed) }

// removal names kinds, and the minor version that removed them.
type removal struct {
	group, version, kinds string
	minor                 uint
}

// dropped holds the kinds which k8s.io/api no longer has, or never had.
var dropped = []removal{
	{"extensions", "v1beta1", "PodSecurityPolicy", 16},
	{"apiregistration.k8s.io", "v1beta1", "APIService", 22},
	{"policy", "v1beta1", "PodSecurityPolicy", 25},
	{"autoscaling", "v2beta1", "HorizontalPodAutoscaler", 25},
	{"autoscaling", "v2beta2", "HorizontalPodAutoscaler", 26},
	{"resource.k8s.io", "v1alpha3", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", 34},
}

// unconverted holds the dropped kinds whose stored objects no later version can read.
var unconverted = []removal{
	{"scheduling.k8s.io", "v1alpha1", "Workload", 36},
	{"scheduling.k8s.io", "v1alpha2", "Workload PodGroup", 37},
}

// staying holds the kinds whose removal k8s.io/api dates by its general rule, and which that version still serves.
var staying = []schema.GroupVersionKind{
	{Group: "admissionregistration.k8s.io", Version: "v1alpha1", Kind: "MutatingAdmissionPolicy"},
	{Group: "admissionregistration.k8s.io", Version: "v1alpha1", Kind: "MutatingAdmissionPolicyBinding"},
	{Group: "coordination.k8s.io", Version: "v1alpha2", Kind: "LeaseCandidate"},
}

type lifecycles struct {
	removed map[schema.GroupVersionKind]API
	// stable holds the Kubernetes version that first serves each stable API.
	stable map[schema.GroupVersionKind]*version.Version
}

var known = sync.OnceValue(func() lifecycles {
	l := lifecycles{map[schema.GroupVersionKind]API{}, map[schema.GroupVersionKind]*version.Version{}}
	for _, d := range slices.Concat(dropped, unconverted) {
		for kind := range strings.FieldsSeq(d.kinds) {
			gvk := schema.GroupVersionKind{Group: d.group, Version: d.version, Kind: kind}
			l.removed[gvk] = API{gvk, version.MajorMinor(1, d.minor)}
		}
	}
	kinds, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1beta1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(kinds))
	for gvk, goType := range kinds.AllKnownTypes() {
		if !strings.HasSuffix(gvk.Kind, "List") && !slices.Contains(staying, gvk) {
			l.add(gvk, reflect.New(goType).Interface().(runtime.Object))
		}
	}
	return l
})

func (l lifecycles) add(gvk schema.GroupVersionKind, object runtime.Object) {
	switch o := object.(type) {
	case interface{ APILifecycleRemoved() (int, int) }:
		l.removed[gvk] = API{gvk, majorMinor(o.APILifecycleRemoved())}
	case interface{ APILifecycleIntroduced() (int, int) }:
		if !strings.Contains(gvk.Version, "alpha") && !strings.Contains(gvk.Version, "beta") {
			l.stable[gvk] = majorMinor(o.APILifecycleIntroduced())
		}
	}
}

func majorMinor(major, minor int) *version.Version {
	return version.MajorMinor(uint(major), uint(minor))
}

// Find reports whether some version of Kubernetes, past or planned, removes an API.
func Find(gvk schema.GroupVersionKind) (API, bool) {
	api, found := known().removed[gvk]
	return api, found
}

// Between returns, in a fixed order, the APIs that an upgrade removes.
func Between(from, to *version.Version) []API {
	apis := slices.SortedFunc(maps.Values(known().removed), func(a, b API) int { return strings.Compare(a.String(), b.String()) })
	return slices.DeleteFunc(apis, func(a API) bool { return a.GoneIn(from) || !a.GoneIn(to) })
}

// Added returns the stable APIs that an upgrade brings. Others are not served unless the administrator asks.
func Added(from, to *version.Version) []schema.GroupVersionKind {
	var added []schema.GroupVersionKind
	for gvk, since := range known().stable {
		if !from.AtLeast(since) && to.AtLeast(since) {
			added = append(added, gvk)
		}
	}
	return added
}
