//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	apiServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	hostUnit          = "shturval-update-host.service"
)

func awaitMoment(ctx context.Context, what string, every time.Duration, come func() bool) error {
	if err := wait.PollUntilContextCancel(ctx, every, true, func(context.Context) (bool, error) { return come(), nil }); err != nil {
		return fmt.Errorf("wait until %s: %w", what, err)
	}
	return nil
}

func (c *cluster) leader(ctx context.Context) (pod corev1.Pod, err error) {
	var lease coordinationv1.Lease
	if err := c.get(ctx, v1.Namespace, v1.Name, &lease); err != nil {
		return pod, err
	}
	return pod, c.get(ctx, v1.Namespace, ptr.Deref(lease.Spec.HolderIdentity, "nobody"), &pod)
}

// awaitNewAPIServer returns in the middle of kubeadm upgrade, when that has just written the API server's manifest.
func (c *cluster) awaitNewAPIServer(ctx context.Context, n int, version string) error {
	return awaitMoment(ctx, "kubeadm replaces the API server", 50*time.Millisecond, func() bool {
		manifest, _ := os.ReadFile(c.FileOn(n, apiServerManifest)) // It is away for a moment.
		return bytes.Contains(manifest, []byte(":v"+version))
	})
}

// cutKubeadmOff leaves a control plane as if kubeadm had died between taking a manifest away and writing the new one. It then fixes that from the shell.
func (c *cluster) cutKubeadmOff(ctx context.Context, t *testing.T) error {
	if err := c.awaitNewAPIServer(ctx, 1, oldKubernetes); err != nil {
		return err
	}
	if _, err := c.RunOnNode(ctx, 1, "sh", "-c", "systemctl kill --signal KILL "+hostUnit+" && rm "+apiServerManifest); err != nil {
		return err
	}
	if err := awaitMoment(ctx, "the API server is down", time.Second, func() bool { _, err := c.discovery.ServerVersion(); return err != nil }); err != nil {
		return err
	}
	status, err := c.RunOnNode(ctx, 1, "updater", "host", "status")
	t.Logf("updater host status\n%s", status)
	for _, want := range []string{`Task: +control-plane, for Kubernetes ` + oldKubernetes, `State: +Interrupted`, `API server: +not ready`, `kube-apiserver: +its manifest is missing`} {
		if !regexp.MustCompile(want).MatchString(status) {
			return errors.Join(err, fmt.Errorf("the status has no line like %q", want))
		}
	}
	out, err := c.RunOnNode(ctx, 1, "updater", "host", "retry")
	t.Logf("updater host retry\n%s", out)
	return err
}

// killUpdater kills the leader's container while kubeadm runs on the second control plane.
func (c *cluster) killUpdater(ctx context.Context, t *testing.T) error {
	var pod corev1.Pod
	err := errors.Join(c.awaitNewAPIServer(ctx, 2, newKubernetes), eventually(ctx, time.Minute, func(ctx context.Context) (err error) {
		pod, err = c.leader(ctx)
		return err
	}))
	if err != nil {
		return err
	}
	n := slices.Index([]string{nodeName(1), nodeName(2), nodeName(3)}, pod.Spec.NodeName) + 1
	container := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	if _, err := c.RunOnNode(ctx, n, "ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", container); err != nil {
		return err
	}
	t.Logf("FAULT: the updater on %s is killed", pod.Spec.NodeName)
	return c.prints(ctx, 2, `^active\n$`, "systemctl", "is-active", hostUnit)
}

// takeMirrorAway stops the mirror when the last control plane begins, and keeps it down until the update has missed it.
func (c *cluster) takeMirrorAway(ctx context.Context, t *testing.T) error {
	if err := errors.Join(c.awaitNewAPIServer(ctx, 3, newKubernetes), c.StopMirror(ctx)); err != nil {
		return err
	}
	t.Log("FAULT: the mirror is down")
	err := awaitMoment(ctx, "the update misses the mirror", time.Second, func() bool {
		s, err := c.observe(ctx)
		return err == nil && regexp.MustCompile(`connection refused|ImagePull`).MatchString(s.String())
	})
	t.Log("The mirror comes back")
	return errors.Join(err, c.StartMirror(ctx))
}

// killHost ends all processes of the second node while it has a new kubeadm and the old kubelet.
func (c *cluster) killHost(ctx context.Context, t *testing.T) error {
	const n = 2
	replaced := func(binary string) func() bool {
		file := c.FileOn(n, "/usr/local/bin/"+binary)
		before, _ := os.Stat(file)
		return func() bool { now, err := os.Stat(file); return err == nil && !os.SameFile(before, now) }
	}
	kubeadm, kubelet := replaced("kubeadm"), replaced("kubelet")
	systemd, err := c.Init(ctx, n)
	if err == nil {
		err = awaitMoment(ctx, "kubeadm is replaced", 5*time.Millisecond, kubeadm)
	}
	if err != nil {
		return err
	}
	if err := systemd.Kill(); err != nil || kubelet() {
		return errors.Join(err, errors.New("the host was not killed before its kubelet was replaced"))
	}
	t.Logf("FAULT: %s is killed between two of its binaries", nodeName(n))
	return nil
}
