package addon

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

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
