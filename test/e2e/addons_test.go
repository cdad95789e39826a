//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// addOns describes the ordinary cluster's own kube-proxy and CoreDNS, and whatever has come to stand beside them.
// It leaves out CoreDNS's pod template: as a service of the release, it gets its image from the mirror.
func (c *cluster) addOns(ctx context.Context) (map[string]string, error) {
	var (
		daemonSets  appsv1.DaemonSetList
		deployments appsv1.DeploymentList
		configMaps  corev1.ConfigMapList
		system      = client.InNamespace(metav1.NamespaceSystem)
	)
	err := errors.Join(c.api.List(ctx, &daemonSets, system), c.api.List(ctx, &deployments, system), c.api.List(ctx, &configMaps, system))
	state := map[string]string{}
	for _, d := range daemonSets.Items {
		state["DaemonSet "+d.Name] = fmt.Sprintf("%s in generation %d", d.UID, d.Generation)
	}
	for _, d := range deployments.Items {
		state["Deployment "+d.Name] = fmt.Sprintf("%s with %v and %v", d.UID, d.Labels, d.Spec.Template.Spec.Containers[0].Ports)
	}
	for _, m := range configMaps.Items {
		if strings.Contains(m.Name, "proxy") || strings.Contains(m.Name, "dns") {
			state["ConfigMap "+m.Name] = fmt.Sprintf("%s with %q", m.UID, m.Data)
		}
	}
	return state, err
}

// addOnsAreOwn wants a cluster in which kubeadm, left to itself, would bring its own add-ons back.
func (c *cluster) addOnsAreOwn(ctx context.Context) error {
	var config corev1.ConfigMap
	if err := c.get(ctx, metav1.NamespaceSystem, "kubeadm-config", &config); err != nil {
		return err
	}
	if text := config.Data["ClusterConfiguration"]; strings.Contains(text, "disabled") {
		return fmt.Errorf("kubeadm knows that an add-on is not its own:\n%s", text)
	}
	if own := c.ownAddOns; len(own) != 3 || own["DaemonSet node-proxy"] == "" || !strings.Contains(own["Deployment coredns"], "managed-by:Helm") {
		return fmt.Errorf("the add-ons are %v, want node-proxy, and Helm's coredns with its ConfigMap", own)
	}
	return nil
}

func (c *cluster) addOnsAreUntouched(ctx context.Context) error {
	now, err := c.addOns(ctx)
	if err == nil && !maps.Equal(now, c.ownAddOns) {
		return fmt.Errorf("the add-ons were\n%v\nand are now\n%v", c.ownAddOns, now)
	}
	return err
}
