package cycle

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// CoreDNSOf returns the tag that a release has, or "".
func CoreDNSOf(k *bundle.Kubernetes) string {
	if i := slices.IndexFunc(k.Images, func(image bundle.Image) bool { return image.Path == addon.CoreDNS }); i >= 0 {
		return k.Images[i].Tag
	}
	return ""
}

// ReadImages gathers what an update tells a KubeadmControlPlane. coreDNS is the release's tag.
func ReadImages(ctx context.Context, c client.Reader, clientset kubernetes.Interface, coreDNS string) (images clusterapi.Images, err error) {
	if images.Config, err = kubeadm.ReadConfig(ctx, c); err != nil {
		return images, err
	}
	dns, err := clientset.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, addon.CoreDNS, metav1.GetOptions{})
	if err != nil {
		return images, client.IgnoreNotFound(err)
	}
	// Cluster API goes by the container's name.
	containers := dns.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == addon.CoreDNS }); i >= 0 {
		images.CoreDNS, images.RunningDNS = coreDNS, containers[i].Image
	}
	addons, err := addon.Observe(ctx, clientset)
	if i := slices.IndexFunc(addons, func(a addon.Addon) bool { return a.Name == addon.CoreDNS }); i >= 0 {
		images.Kept = addons[i].Why
	}
	return images, err
}

// DNSWarning is "" unless CoreDNS keeps its image while the machines are replaced.
func DNSWarning(images clusterapi.Images, o *clusterapi.Owner) string {
	why := images.WhyDNSStays(o)
	if why == "" {
		return ""
	}
	return fmt.Sprintf("Cluster API leaves CoreDNS on %s, which new machines must be able to pull, as %s", images.RunningDNS, why)
}
