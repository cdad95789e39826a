//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/lab"
	"github.com/shturval-updater/shturval-updater/test/samples"
)

// TestFullWalk takes a cluster over three Kubernetes minors in one request, while a worker is in maintenance.
// That worker then makes the whole way in one step, past the one kubeadm that would take a removed flag from its kubelet.
func TestFullWalk(t *testing.T) {
	const n, removedFlag = lab.Nodes, "--pod-infra-container-image"
	ctx := interruptible(t)
	c := startSamples(ctx, t, usualShape, fullWalk)
	c.create(ctx, t, firstPlatform, c.build(ctx, t, samples.Release{Version: firstPlatform}))
	c.publish(ctx, t, samples.Release{Version: secondPlatform}, samples.Release{Version: oldPlatform}, samples.Release{Version: newPlatform})
	must(t, c.prints(ctx, n, removedFlag, "cat", kubeletFlags))

	// With one worker out, the other's pods need the control plane.
	c.mustRun(ctx, t, "kubectl", "taint", "node", nodeName(1), "node-role.kubernetes.io/control-plane-")
	c.mustRun(ctx, t, "stm", "node", "drain", nodeName(n))
	c.leftOut = nodeName(n)
	must(t, c.waive(ctx, v1.CheckNodesReady))
	_, err := c.askFor(ctx, newPlatform)
	must(t, err)
	timed(t, "the update", func() { c.follow(ctx, t, newPlatform) })
	must(t, errors.Join(
		c.historyIs(ctx, "2.14.0>2.15.0 Completed, 2.12.0>2.14.0 Completed, 2.11.0>2.12.0 Completed"),
		c.kubeletRuns(ctx, n, fullWalk.At(firstPlatform)),
	))

	c.mustRun(ctx, t, "stm", "node", "uncordon", nodeName(n))
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return c.lateNodesAre(ctx, nodeName(n)) }))
	timed(t, "the node that lags", func() { c.mustRun(ctx, t, "stm", "node", "update", nodeName(n)) })
	c.mustRunOn(ctx, t, n, "sh", "-c", "! grep -e "+removedFlag+" "+kubeletFlags)
	c.checkArrived(ctx, t, newPlatform)
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return c.lateNodesAre(ctx) }))
}
