// Package addon decides what an upgrade may do to kube-proxy and CoreDNS. Left to itself, kubeadm creates or overwrites both,
// also in a cluster that has removed or replaced them. The plan and the task on a control plane ask the same question here.
package addon

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// The names of the add-ons are also those of their workloads, their images and kubeadm's phases.
const (
	KubeProxy = "kube-proxy"
	CoreDNS   = "coredns"
)

// Treatment is what an upgrade does to an add-on.
type Treatment int

const (
	// ByKubeadm lets kubeadm write all of its objects anew.
	ByKubeadm Treatment = iota
	// ImageOnly keeps kubeadm away, and gives the workload the new image.
	ImageOnly
	// LeftAlone changes nothing.
	LeftAlone
)

// Addon is one add-on of a cluster.
type Addon struct {
	Name string
	// Object is its workload, such as "DaemonSet kube-system/kube-proxy".
	Object    string
	Treatment Treatment
	// Why is empty for ByKubeadm.
	Why string
	// Disabled is true if kubeadm-config says so, and so kubeadm needs no image for it.
	Disabled bool
}

// managerMarks are the labels and annotations with which tools claim an object.
var managerMarks = []string{
	"meta.helm.sh/release-name", "app.kubernetes.io/managed-by", "addonmanager.kubernetes.io/mode",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "app.kubernetes.io/instance",
	"kustomize.toolkit.fluxcd.io/name", "objectset.rio.cattle.io/hash", "kapp.k14s.io/app",
}

// kubeadmDNSTag is the form of each tag that kubeadm has chosen for CoreDNS.
var kubeadmDNSTag = regexp.MustCompile(`^v\d+\.\d+\.\d+$`)

func (o objects) kubeProxy() (Treatment, string) {
	switch {
	case o.config.Proxy.Disabled:
		return LeftAlone, "kubeadm-config disables it"
	case o.proxy == nil:
		return LeftAlone, "the cluster does not have it"
	}
	pod := o.proxy.Spec.Template.Spec
	if why := notKubeadms(&o.proxy.ObjectMeta, pod); why != "" {
		return LeftAlone, why
	}
	switch {
	case o.proxyServer == "":
		return ImageOnly, "it does not have kubeadm's kubeconfig"
	case !slices.Contains(o.kubeadmServers(), o.proxyServer):
		return ImageOnly, "kubeadm would point it at another address of the API server"
	case !runsEverywhere(pod):
		// That is how some networks turn it off.
		return ImageOnly, "it is kept off some or all nodes, and kubeadm would undo that"
	}
	return ByKubeadm, ""
}

func (o objects) coreDNS() (Treatment, string) {
	switch {
	case o.config.DNS.Disabled:
		return LeftAlone, "kubeadm-config disables it"
	case o.dns == nil:
		return LeftAlone, "the cluster does not have it"
	}
	pod := o.dns.Spec.Template.Spec
	if why := notKubeadms(&o.dns.ObjectMeta, pod); why != "" {
		return LeftAlone, why
	}
	_, tag := nameAndTag(pod.Containers[container(pod, CoreDNS)].Image)
	switch {
	case o.dns.Spec.Replicas != nil && *o.dns.Spec.Replicas == 0:
		return LeftAlone, "it is scaled to zero"
	case o.config.DNS.ImageTag == "" && !kubeadmDNSTag.MatchString(tag):
		return LeftAlone, "it runs an image that kubeadm has not chosen"
	case o.dnsService == nil:
		return LeftAlone, "the cluster does not have its Service kube-dns"
	case claim(&o.dnsService.ObjectMeta) != "":
		return LeftAlone, "its Service kube-dns " + claim(&o.dnsService.ObjectMeta)
	}
	return ByKubeadm, ""
}

// notKubeadms says why a workload is the cluster's own, or returns "".
func notKubeadms(meta *metav1.ObjectMeta, pod corev1.PodSpec) string {
	byKubeadm := func(fields metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(fields.Manager, "kubeadm") }
	switch {
	case claim(meta) != "":
		return "it " + claim(meta)
	case len(meta.ManagedFields) > 0 && !slices.ContainsFunc(meta.ManagedFields, byKubeadm):
		return "kubeadm has not written it"
	case container(pod, meta.Name) < 0:
		return "it runs an image that kubeadm has not chosen"
	}
	return ""
}

// claim words the sign that somebody else manages an object, or returns "".
func claim(meta *metav1.ObjectMeta) string {
	if len(meta.OwnerReferences) > 0 {
		return "belongs to " + meta.OwnerReferences[0].Kind + " " + meta.OwnerReferences[0].Name
	}
	for _, mark := range managerMarks {
		if meta.Labels[mark] != "" || meta.Annotations[mark] != "" {
			return "has another manager, as " + mark + " shows"
		}
	}
	return ""
}

// container finds the one that runs the add-on's image, from any registry, or returns -1.
func container(pod corev1.PodSpec, addon string) int {
	return slices.IndexFunc(pod.Containers, func(c corev1.Container) bool {
		name, _ := nameAndTag(c.Image)
		return name == addon
	})
}

func nameAndTag(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}

func runsEverywhere(pod corev1.PodSpec) bool {
	selector := maps.Clone(pod.NodeSelector)
	delete(selector, corev1.LabelOSStable)
	return len(selector) == 0 && (pod.Affinity == nil || pod.Affinity.NodeAffinity == nil) &&
		slices.Contains(pod.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
}

// SetProxyImage gives kube-proxy an image, and changes nothing else. As kube-proxy must not get ahead of
// an API server, it does so only once all of them have the image's tag.
func SetProxyImage(ctx context.Context, c kubernetes.Interface, image string) error {
	_, tag := nameAndTag(image)
	differs := func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			_, has := nameAndTag(c.Image)
			return has == tag
		})
	}
	if pods, err := apiServers(ctx, c); err != nil || len(pods) == 0 || slices.ContainsFunc(pods, differs) {
		return err
	}
	daemonSets := c.AppsV1().DaemonSets(metav1.NamespaceSystem)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		proxy, err := daemonSets.Get(ctx, KubeProxy, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pod := &proxy.Spec.Template.Spec
		if i := container(*pod, KubeProxy); i >= 0 && pod.Containers[i].Image != image {
			pod.Containers[i].Image = image
			_, err = daemonSets.Update(ctx, proxy, metav1.UpdateOptions{})
		}
		return err
	})
}
