//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	kubeletFlags = "/var/lib/kubelet/kubeadm-flags.env"
	// refusedFlag is one of cAdvisor's, which the old kubelet takes and the new one does not.
	refusedFlag = "--containerd-namespace"
	// flaggedNode runs no application, so that the restarts of its kubelet are not measured.
	flaggedNode = 1

	crashingNode = 3
	crashDropIn  = "/etc/systemd/system/kubelet.service.d/crash.conf"
	// crashUnit hides the runtime from one version of the kubelet, which no trial of its flags can foresee.
	crashUnit = `[Service]
ExecStartPre=/bin/sh -c 'if kubelet --version | grep -q v%s; then echo KUBELET_KUBEADM_ARGS=--container-runtime-endpoint=unix:///absent; fi >/run/crash.env'
EnvironmentFile=-/run/crash.env
`
)

// kubeletRuns asks the process, whatever is on the disk.
func (c *cluster) kubeletRuns(ctx context.Context, n int, version string) error {
	return c.prints(ctx, n, `v`+regexp.QuoteMeta(version)+`\b`, "sh", "-c", "/proc/$(systemctl show --value --property MainPID kubelet)/exe --version")
}

func (c *cluster) editKubeletFlags(ctx context.Context, n int, script string) error {
	_, err := c.RunOnNode(ctx, n, "sh", "-ec", `sed --in-place "$0" `+kubeletFlags+"; systemctl restart kubelet", script)
	return err
}

// plantKubeletFaults prepares what fixRefusedFlag and fixCrashingKubelet meet.
func (c *cluster) plantKubeletFaults(ctx context.Context, t *testing.T) {
	must(t, c.editKubeletFlags(ctx, flaggedNode, `s/="/&`+refusedFlag+`=k8s.io /`))
	must(t, eventually(ctx, time.Minute, func(ctx context.Context) error {
		return errors.Join(c.prints(ctx, flaggedNode, refusedFlag, "ps", "-ww", "-C", "kubelet", "-o", "args="),
			c.kubeletHasStats(ctx, flaggedNode), c.controlPlaneIsReady(ctx))
	}))
	file := c.FileOn(crashingNode, crashDropIn)
	must(t, os.MkdirAll(filepath.Dir(file), 0o750))
	must(t, os.WriteFile(file, fmt.Appendf(nil, crashUnit, newKubernetes), 0o600))
	c.mustRunOn(ctx, t, crashingNode, "systemctl", "daemon-reload")
}

// awaitHostFailure returns the first sample in which the update has failed on node n.
func (c *cluster) awaitHostFailure(ctx context.Context, t *testing.T, n int) (s sample, err error) {
	err = awaitMoment(ctx, "the update fails on "+nodeName(n), time.Second, func() bool {
		s, err = c.observe(ctx)
		ready := report.Of(s.update.Status.Conditions)
		return err == nil && ready.Reason == v1.ReasonHostTaskFailed && regexp.MustCompile(`\b`+nodeName(n)+`\b`).MatchString(ready.Message)
	})
	t.Logf("FAULT: %s", s)
	return s, err
}

// fixRefusedFlag wants the update to stop and name the flag before it has touched Kubernetes, and then takes the flag away.
func (c *cluster) fixRefusedFlag(ctx context.Context, t *testing.T) error {
	s, err := c.awaitHostFailure(ctx, t, flaggedNode)
	if err != nil {
		return err
	}
	if !strings.Contains(s.String(), refusedFlag) {
		return fmt.Errorf("the status does not name %s: %s", refusedFlag, s)
	}
	if err := errors.Join(c.kubernetesIs(ctx, oldKubernetes), c.nodesAreInService(ctx), c.etcdIsOf(ctx, oldKubernetes)); err != nil {
		return fmt.Errorf("the update has stopped too late: %w", err)
	}
	return c.editKubeletFlags(ctx, flaggedNode, "s/"+refusedFlag+"=k8s.io //")
}

// fixCrashingKubelet wants the former kubelet back at work, and then removes the cause and has the node tried again.
func (c *cluster) fixCrashingKubelet(ctx context.Context, t *testing.T) error {
	s, err := c.awaitHostFailure(ctx, t, crashingNode)
	if err != nil {
		return err
	}
	if !regexp.MustCompile(`(?s)does not start.*absent.*put back`).MatchString(s.String()) {
		return fmt.Errorf("the status does not give the kubelet's complaint and say that the former one is back: %s", s)
	}
	if err := errors.Join(c.kubeletRuns(ctx, crashingNode, oldKubernetes), os.Remove(c.FileOn(crashingNode, crashDropIn))); err != nil {
		return err
	}
	if _, err := c.RunOnNode(ctx, crashingNode, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	// The new pod for the task runs only if the former kubelet is really at work.
	_, err = c.Run(ctx, "kubectl", "--namespace", v1.Namespace, "delete", "nodeoperation", nodeName(crashingNode))
	return err
}

// allWasTried is needed because a trial that cannot be made does not stop the update.
func (c *cluster) allWasTried(ctx context.Context) error {
	out, err := c.Run(ctx, "kubectl", "--namespace", v1.Namespace, "get", "events",
		"--field-selector", "reason="+v1.ReasonBinariesNotTried, "--output", "jsonpath={.items[*].message}")
	if err == nil && out != "" {
		return errors.New(out)
	}
	return err
}
