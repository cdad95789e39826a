//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

const (
	scriptRuns = "/var/log/host-script"
	// hostScript notes, for each run, its user, whether its node is cordoned, and the boot.
	hostScript = `#!/bin/sh -e
cordoned=$(kubectl --kubeconfig /etc/kubernetes/kubelet.conf get node "$NODE_NAME" --output 'jsonpath={.spec.unschedulable}')
echo "$(id -un) cordoned=$cordoned $(cat /proc/sys/kernel/random/boot_id)" >>` + scriptRuns + "\n"

	hostSection = `
host:
  components:
    - {name: runc, version: %[2]s, programs: {%[1]s: %[3]q}}
    - {name: containerd, version: %[4]s, programs: {%[1]s: %[5]q}}
  script: host.sh
  reboot: true
`
)

func (c *cluster) addHostChanges(ctx context.Context, t *testing.T) {
	runc, err := lab.Runc.Binaries(ctx)
	must(t, err)
	containerd, err := lab.Containerd.Binaries(ctx)
	must(t, err)
	file := c.Path("platform", "release.yaml")
	release, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, fmt.Appendf(release, hostSection, nodePlatform, lab.Runc.Version, runc, lab.Containerd.Version, containerd), 0o600))
	must(t, os.WriteFile(c.Path("platform", "host.sh"), []byte(hostScript), 0o600))
}

// runtimesAreMixed wants both major versions of containerd, whose settings differ.
func (c *cluster) runtimesAreMixed(ctx context.Context) error {
	for n := 1; n <= lab.Nodes; n++ {
		want := "containerd://1."
		if n == lab.Containerd2Node {
			want = "containerd://2."
		}
		var node corev1.Node
		if err := c.get(ctx, "", nodeName(n), &node); err != nil {
			return err
		}
		if got := node.Status.NodeInfo.ContainerRuntimeVersion; !strings.HasPrefix(got, want) {
			return fmt.Errorf("%s runs %s, want %s…", node.Name, got, want)
		}
	}
	return nil
}

func (c *cluster) hostsAreChanged(ctx context.Context) (err error) {
	for n := 1; n <= lab.Nodes; n++ {
		err = errors.Join(err, c.hostIsChanged(ctx, n))
	}
	return err
}

func (c *cluster) hostIsChanged(ctx context.Context, n int) error {
	var node corev1.Node
	boots, err := c.Boots(ctx, n)
	if err := errors.Join(err, c.get(ctx, "", nodeName(n), &node)); err != nil {
		return err
	}
	info := node.Status.NodeInfo
	if len(boots) != 2 || info.BootID != boots[1] {
		return fmt.Errorf("%s has had the boots %v and reports %s, want one reboot", node.Name, boots, info.BootID)
	}
	if !strings.HasPrefix(info.ContainerRuntimeVersion, "containerd://"+lab.Containerd.Version) {
		return fmt.Errorf("%s runs %s, want %s", node.Name, info.ContainerRuntimeVersion, lab.Containerd.Version)
	}
	return errors.Join(
		c.prints(ctx, n, `^runc version `+regexp.QuoteMeta(lab.Runc.Version)+`\n`, "runc", "--version"),
		c.prints(ctx, n, `^runc version `+regexp.QuoteMeta(lab.Runc.Version)+`\n`, "/usr/bin/runc", "--version"),
		c.prints(ctx, n, `^root cordoned=true `+boots[0]+`\n$`, "cat", scriptRuns),
	)
}

// prints wants a command on node n to succeed, and its output to match a regular expression.
func (c *cluster) prints(ctx context.Context, n int, want string, command ...string) error {
	out, err := c.RunOnNode(ctx, n, command...)
	if err == nil && !regexp.MustCompile(want).MatchString(out) {
		return fmt.Errorf("on %s, %q prints %q, want %q", nodeName(n), command, out, want)
	}
	return err
}

func (c *cluster) kubeletPackageIs(ctx context.Context, n int, revision string) error {
	want := "^" + regexp.QuoteMeta(oldKubernetes+"-"+revision) + "$"
	if n == lab.RPMNode {
		return c.prints(ctx, n, want, "rpm", "--query", "--file", "/usr/bin/kubelet", "--queryformat", "%{VERSION}-%{RELEASE}")
	}
	return c.prints(ctx, n, want, "dpkg-query", "--show", "--showformat", "${Version}", "kubelet")
}

// reinstallPackages has each package manager try to write the old binaries again.
func (c *cluster) reinstallPackages(ctx context.Context, t *testing.T) {
	c.mustRunOn(ctx, t, 1, "sh", "-c", "dpkg --install "+lab.Packages+"/deb/*-"+lab.FirstRevision+".deb")
	c.mustRunOn(ctx, t, 2, "apt-get", "install", "--yes", "--reinstall", "kubelet="+oldKubernetes+"-"+lab.FirstRevision)
	c.mustRunOn(ctx, t, 2, "apt-get", "upgrade", "--yes")
	must(t, c.kubeletPackageIs(ctx, 2, lab.LaterRevision))
	// Were nothing on offer, the upgrade would prove nothing.
	must(t, c.prints(ctx, lab.RPMNode, `kubelet.*-`+regexp.QuoteMeta(lab.LaterRevision), "dnf", "--disableexcludes=all", "list", "--upgrades"))
	c.mustRunOn(ctx, t, lab.RPMNode, "dnf", "upgrade", "--assumeyes")
	current := `v` + regexp.QuoteMeta(newKubernetes) + `\b`
	for n := 1; n <= lab.Nodes; n++ {
		c.mustRunOn(ctx, t, n, "systemctl", "daemon-reload")
		c.mustRunOn(ctx, t, n, "systemctl", "restart", "kubelet")
		must(t, eventually(ctx, 30*time.Second, func(ctx context.Context) error { return c.kubeletRuns(ctx, n, newKubernetes) }))
		must(t, c.prints(ctx, n, current, "kubeadm", "version", "--output", "short"))
		must(t, c.prints(ctx, n, current, "kubectl", "version", "--client"))
	}
	must(t, eventually(ctx, 2*time.Minute, c.clusterRuns))
}
