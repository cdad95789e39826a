// Package kinds lists the kinds that the updater and stm read from a cluster.
package kinds

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Scheme knows Kubernetes' own kinds, CRDs, and ours.
func Scheme() (*runtime.Scheme, error) {
	all, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme, v1.AddToScheme)
	return all, builder.AddToScheme(all)
}
