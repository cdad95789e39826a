// Package kubeclient has what every client of a cluster needs: the scheme, and lists that are read a page at a time.
// The reader of such a list must not be a cache, which has no pages.
package kubeclient

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Scheme knows Kubernetes' own kinds, CRDs, Cluster API's, and ours.
func Scheme() (*runtime.Scheme, error) {
	all, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme, v1.AddToScheme,
		clusterv1.AddToScheme, controlplanev1.AddToScheme, bootstrapv1.AddToScheme)
	return all, builder.AddToScheme(all)
}
