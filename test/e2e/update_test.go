//go:build e2e && linux

// Package e2e updates a real cluster in the lab from a signed bundle. See docs/testing.md.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/lab"
	"github.com/shturval-updater/shturval-updater/test/samples"
)

const oldPlatform, newPlatform = samples.Baseline, "2.15.0"

var (
	usualWalk                    = samples.Walk(binaries.Lab.Versions())
	oldKubernetes, newKubernetes = usualWalk.At(oldPlatform), usualWalk.At(newPlatform)
)

func TestUpdate(t *testing.T) {
	t.Parallel()
	ctx := interruptible(t)
	c := startCluster(ctx, t)
	_ = t.Run("before", func(t *testing.T) { c.checkBefore(ctx, t) }) &&
		t.Run("offer", func(t *testing.T) { c.offer(ctx, t) }) &&
		t.Run("blocked", func(t *testing.T) { c.block(ctx, t) }) &&
		t.Run("update", func(t *testing.T) { c.update(ctx, t) }) &&
		t.Run("after", func(t *testing.T) { c.checkAfter(ctx, t) })
}

// checkBefore shows that what checkAfter finds was the update's doing.
func (c *cluster) checkBefore(ctx context.Context, t *testing.T) {
	c.checkUnchanged(ctx, t, oldPlatform)
	must(t, errors.Join(c.networkIsClosed(ctx), c.etcdIsOf(ctx, oldKubernetes)))
	if tags := c.mustRun(ctx, t, "crane", "ls", lab.Mirror+"/kube-apiserver"); strings.Contains(tags, newKubernetes) {
		t.Fatalf("the mirror has the new images before their bundle is loaded: %s", tags)
	}
	for _, app := range applications {
		c.deploy(ctx, t, app, app.replicas)
		must(t, c.api.Create(ctx, app.budget()))
	}
	c.deployDatabase(ctx, t)
	must(t, eventually(ctx, 3*time.Minute, c.isAdopted))
}

func (c *cluster) checkUnchanged(ctx context.Context, t *testing.T, updaterChart string) {
	must(t, c.kubernetesIs(ctx, oldKubernetes))
	must(t, c.webHas(ctx, "light"))
	must(t, c.widgetFieldsAre(ctx, "size"))
	must(t, c.releasesAre(ctx, updaterChart, oldPlatform, "legacy-logs", "shturval-node-config", "shturval-update", "web", "widgets"))
}

func (c *cluster) offer(ctx context.Context, t *testing.T) {
	timed(t, "stm bundle load", func() {
		t.Log(c.mustRun(ctx, t, "stm", "bundle", "load", c.samples.Bundle(newPlatform), "--to", lab.Mirror))
	})
	if c.isOffered(ctx) == nil {
		t.Fatal("the release is on offer before the label, so this test cannot tell whether the label works")
	}
	timed(t, "label, until the release is offered", func() {
		c.mustRun(ctx, t, "kubectl", "label", "ShturvalUpdateChannel", "shturval-update", "--namespace", "shturval-update-system", "example=")
		must(t, eventually(ctx, 2*time.Minute, c.isOffered))
	})
}

// block shows that edits on the hosts are reported before they are lost, by the plan and by the controller.
func (c *cluster) block(ctx context.Context, t *testing.T) {
	must(t, eventually(ctx, 2*time.Minute, c.applicationsAreWhole))
	c.awaitMembers(ctx, t, nil)
	c.planFinds(ctx, t, nil)
	c.planSolvesBudgets(ctx, t)
	timed(t, "edit by hand, until the API server is back", func() { c.editByHand(ctx, t) })
	c.plantKubeletFaults(ctx, t)
	c.planReportsEdits(ctx, t)
	timed(t, "patch, until the update is blocked", func() {
		_, err := c.askFor(ctx, newPlatform)
		must(t, err)
		must(t, eventually(ctx, 3*time.Minute, c.isBlockedByEdits))
	})
	c.checkUnchanged(ctx, t, oldPlatform)
}

// update fixes the edits and waives the finding on the flag, which leaves that to the trial on the node.
// From then on it fixes only the two kubelets that stop the update.
func (c *cluster) update(ctx context.Context, t *testing.T) {
	measured := c.measure(ctx, t, func() {
		c.keepWriting(ctx, t, func() {
			timed(t, "remedy, until the update is complete", func() {
				c.keepEdits(ctx, t)
				must(t, c.waive(ctx, v1.CheckRemovedSettings))
				c.followUnder(ctx, t, newPlatform, c.fixRefusedFlag, c.fixCrashingKubelet)
			})
		})
	})
	for _, m := range measured {
		t.Logf("%s; its pods went %s", m, strings.Join(m.endpoints.routes(), ", "))
		if err := errors.Join(m.undisturbed(), m.endpoints.allMoved()); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}

func (c *cluster) askFor(ctx context.Context, version string) (string, error) {
	return c.patchUpdate(ctx, `{"version":"`+version+`"}`)
}

func (c *cluster) waive(ctx context.Context, check v1.CheckName) error {
	_, err := c.patchUpdate(ctx, `{"waive":[{"check":"`+string(check)+`","version":"`+newPlatform+`"}]}`)
	return err
}

func (c *cluster) patchUpdate(ctx context.Context, spec string) (string, error) {
	return c.Run(ctx, "kubectl", "-n", "shturval-update-system", "patch", "ShturvalUpdate", "shturval-update", "--type", "merge", "-p", `{"spec":`+spec+`}`)
}

func (c *cluster) checkAfter(ctx context.Context, t *testing.T) {
	// What the update reports as done must be so at once. Only what Kubernetes
	// rolls out or clears away by itself gets time.
	const atOnce, soon = 0, 2 * time.Minute
	for _, check := range []struct {
		name   string
		within time.Duration
		check  func(context.Context) error
	}{
		{"the API server and the kubelets are new", atOnce, func(ctx context.Context) error { return c.kubernetesIs(ctx, newKubernetes) }},
		{"etcd is the one that kubeadm names", atOnce, func(ctx context.Context) error { return c.etcdIsOf(ctx, newKubernetes) }},
		{"the flag and the kubelet setting have survived", atOnce, c.editsAreInForce},
		{"each new binary was tried on each node beforehand", atOnce, c.allWasTried},
		{"no node is cordoned", atOnce, c.nodesAreInService},
		{"no isolated pod or taint of the drain is left", atOnce, c.drainsLeftNothing},
		{"the applications' Deployments were never edited", atOnce, c.applicationsAreUnedited},
		{"the Helm releases are new", atOnce, func(ctx context.Context) error {
			return c.releasesAre(ctx, newPlatform, newPlatform, "shturval-node-config", "shturval-update", "web", "widgets")
		}},
		{"the administrator's value stays beside the new default", atOnce, func(ctx context.Context) error { return c.webHas(ctx, "dark") }},
		{"the changed CRD is applied", atOnce, func(ctx context.Context) error { return c.widgetFieldsAre(ctx, "color", "size") }},
		{"the outdated service is gone but for its volume", soon, c.legacyLogsIsGone},
		{"no node operation or node pod is left", soon, c.nodeWorkIsGone},
		{"every pod runs the release's image from the mirror", soon, c.podsRunTheRelease},
		{"the nodes hold only images from the mirror", atOnce, c.nodesPulledFromTheMirror},
		{"there is no route outside", atOnce, c.networkIsClosed},
		{"a downgrade is refused", atOnce, c.refusesDowngrade},
	} {
		t.Run(check.name, func(t *testing.T) { must(t, eventually(ctx, check.within, check.check)) })
	}
	t.Run("etcd's own tool reads and restores the snapshot", func(t *testing.T) { c.checkSnapshot(ctx, t) })
}

func (c *cluster) isAdopted(ctx context.Context) error {
	var channel v1.ShturvalUpdateChannel
	if err := c.get(ctx, v1.Namespace, v1.Name, &channel); err != nil {
		return err
	}
	if ready := meta.FindStatusCondition(channel.Status.Conditions, v1.ConditionReady); ready == nil || ready.Reason != v1.ReasonUpToDate {
		return fmt.Errorf("the channel's Ready condition is %v, want %s", ready, v1.ReasonUpToDate)
	}
	return c.isIdleOn(ctx, oldPlatform)
}

func (c *cluster) isOffered(ctx context.Context) error {
	var channel v1.ShturvalUpdateChannel
	if err := c.get(ctx, v1.Namespace, v1.Name, &channel); err != nil {
		return err
	}
	if _, ok := channel.Labels["example"]; ok {
		return errors.New("the label is still on the channel")
	}
	if !slices.ContainsFunc(channel.Status.Available, func(a v1.AvailableVersion) bool { return a.Version == newPlatform }) {
		return fmt.Errorf("%s is not on offer: %+v", newPlatform, channel.Status)
	}
	return nil
}

func (c *cluster) refusesDowngrade(ctx context.Context) error {
	if _, err := c.askFor(ctx, oldPlatform); err == nil || !strings.Contains(err.Error(), "is invalid") || !strings.Contains(err.Error(), "downgrade") {
		return fmt.Errorf("asking for %s gave the error %v, want the API server to refuse a downgrade", oldPlatform, err) //nolint:errorlint // It may be nil.
	}
	return nil
}
