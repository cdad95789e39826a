//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An administrator sets these on the hosts, where kubeadm would erase them.
const (
	handFlagName, handFlagValue = "audit-log-maxage", "30"
	handFlag                    = "--" + handFlagName + "=" + handFlagValue

	handSettingName = "maxPods"
	handMaxPods     = 90
)

var handSetting = fmt.Sprintf("%s: %d", handSettingName, handMaxPods)

func (c *cluster) editByHand(ctx context.Context, t *testing.T) {
	c.mustRunOn(ctx, t, 2, "sed", "--in-place", "$a "+handSetting, "/var/lib/kubelet/config.yaml")
	c.mustRunOn(ctx, t, 2, "systemctl", "restart", "kubelet")
	c.mustRunOn(ctx, t, 1, "sed", "--in-place", `s/^    - kube-apiserver$/&\n    - `+handFlag+"/", "/etc/kubernetes/manifests/kube-apiserver.yaml")
	must(t, eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
		return errors.Join(c.editsAreInForce(ctx), c.nodesAreInService(ctx), c.controlPlaneIsReady(ctx), c.kubeletHasStats(ctx, 2))
	}))
}

func (c *cluster) editsAreInForce(ctx context.Context) error {
	running, err := c.RunOnNode(ctx, 1, "ps", "-ww", "-C", "kube-apiserver", "-o", "args=")
	if err != nil {
		return err
	}
	var mirror corev1.Pod
	if err := c.get(ctx, metav1.NamespaceSystem, "kube-apiserver-n1", &mirror); err != nil {
		return err
	}
	if !slices.Contains(strings.Fields(running), handFlag) || !slices.Contains(mirror.Spec.Containers[0].Command, handFlag) {
		return fmt.Errorf("the API server or its mirror pod lacks %s: %s", handFlag, running)
	}
	var worker corev1.Node
	if err := c.get(ctx, "", "n2", &worker); err != nil {
		return err
	}
	if got := worker.Status.Capacity.Pods().Value(); got != handMaxPods {
		return fmt.Errorf("n2 has room for %d pods, want %d", got, handMaxPods)
	}
	return nil
}

func (c *cluster) controlPlaneIsReady(ctx context.Context) error {
	_, err := c.Run(ctx, "kubectl", "--namespace", metav1.NamespaceSystem, "wait", "pods", "--selector", "tier=control-plane",
		"--for", "condition=Ready", "--timeout", "0", "--request-timeout", "5s")
	return err
}

// kubeletHasStats waits out the restarts: the kubelet serves no stats until it has read its node from the API server again.
func (c *cluster) kubeletHasStats(ctx context.Context, n int) error {
	_, err := c.Run(ctx, "kubectl", "get", "--raw", "/api/v1/nodes/"+nodeName(n)+"/proxy/stats/summary", "--request-timeout", "5s")
	return err
}

// keepEdits follows the remedies of the plan.
func (c *cluster) keepEdits(ctx context.Context, t *testing.T) {
	c.editConfigMap(ctx, t, "kubelet-config", "kubelet", func(text string) string { return text + handSetting + "\n" })
	c.editConfigMap(ctx, t, "kubeadm-config", "ClusterConfiguration", func(text string) string {
		return strings.Replace(text, "apiServer: {}", fmt.Sprintf("apiServer: {extraArgs: [{name: %s, value: %q}]}", handFlagName, handFlagValue), 1)
	})
}

func (c *cluster) editConfigMap(ctx context.Context, t *testing.T, name, key string, edit func(string) string) {
	var old corev1.ConfigMap
	must(t, c.get(ctx, metav1.NamespaceSystem, name, &old))
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{key: edit(old.Data[key])}})
	must(t, err)
	if out := c.mustRun(ctx, t, "kubectl", "--namespace", metav1.NamespaceSystem, "patch", "configmap", name, "--patch", string(patch)); strings.Contains(out, "no change") {
		t.Fatalf("the edit does not fit %s:\n%s", name, old.Data[key])
	}
}
