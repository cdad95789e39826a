//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/lab"
	"github.com/shturval-updater/shturval-updater/test/samples"
)

const (
	firstPlatform, secondPlatform, fixedPlatform = "2.11.0", "2.12.0", "2.15.1"

	fullMap = `{apiVersion: update.shturval.dev/v1, kind: VersionMap, channel: stable, revision: 9, releases: [
  {version: 2.11.0, kubernetes: {{ .Walk.At "2.11.0" }}},
  {version: 2.12.0, kubernetes: {{ .Walk.At "2.12.0" }}, from: "2.11.0"},
  {version: 2.14.0, kubernetes: {{ .Walk.At "2.14.0" }}, from: "2.12.0"},
  {version: 2.15.0, kubernetes: {{ .Walk.At "2.15.0" }}, from: "2.14.0"},
  {version: 2.15.1, kubernetes: {{ .Walk.At "2.15.1" }}, from: ">=2.14.0 <2.15.1"}]}`
)

var fullWalk = samples.Walk(binaries.FullWalk.Versions())

// TestFullSingleNode takes one node over two Kubernetes minors in one request. kubeadm is cut off in the first.
func TestFullSingleNode(t *testing.T) {
	ctx := interruptible(t)
	c := startSamples(ctx, t, lab.Shape{ControlPlanes: 1, Nodes: 1}, fullWalk)
	c.create(ctx, t, secondPlatform, c.build(ctx, t, samples.Release{Version: secondPlatform}))
	c.publish(ctx, t, samples.Release{Version: oldPlatform}, samples.Release{Version: newPlatform})
	must(t, c.deleteBudget(ctx))
	c.updateUnder(ctx, t, newPlatform, c.cutKubeadmOff, c.deleteBudgetAgain)
	must(t, c.historyIs(ctx, "2.14.0>2.15.0 Completed, 2.12.0>2.14.0 Completed"))
}

func (c *cluster) historyIs(ctx context.Context, want string) error {
	var update v1.ShturvalUpdate
	if err := c.get(ctx, v1.Namespace, v1.Name, &update); err != nil {
		return err
	}
	var hops []string
	for _, h := range update.Status.History {
		hops = append(hops, fmt.Sprintf("%s>%s %s", h.From, h.Version, h.Result))
	}
	if got := strings.Join(hops, ", "); got != want {
		return fmt.Errorf("the history is %s, want %s", got, want)
	}
	return nil
}

// deleteBudget follows the checks' remedy for a budget that one node cannot meet.
func (c *cluster) deleteBudget(ctx context.Context) error {
	_, err := c.Run(ctx, "kubectl", "--namespace", "web", "delete", "poddisruptionbudget", "web")
	return err
}

// deleteBudgetAgain wants the second hop blocked by the budget that the first hop's chart has brought back.
func (c *cluster) deleteBudgetAgain(ctx context.Context, _ *testing.T) error {
	err := awaitMoment(ctx, "the budget blocks the second hop", time.Second, func() bool {
		s, err := c.observe(ctx)
		return err == nil && strings.Contains(s.String(), v1.ReasonBudgetExhausted)
	})
	if err != nil {
		return err
	}
	return c.deleteBudget(ctx)
}

// TestFullThreeControlPlanes meets a release whose updater cannot start, and then three faults on the way to the next.
func TestFullThreeControlPlanes(t *testing.T) {
	ctx := interruptible(t)
	c := startSamples(ctx, t, lab.Shape{ControlPlanes: 3, Nodes: 3}, fullWalk)
	c.create(ctx, t, oldPlatform, c.build(ctx, t, samples.Release{Version: oldPlatform}))
	c.publish(ctx, t, brokenRelease(t), samples.Release{Version: fixedPlatform})
	_ = t.Run("an updater that never starts", func(t *testing.T) { c.meetBrokenUpdater(ctx, t) }) &&
		t.Run("faults", func(t *testing.T) { c.updateUnder(ctx, t, fixedPlatform, c.killUpdater, c.takeMirrorAway, c.killHost) })
}

func (c *cluster) build(ctx context.Context, t *testing.T, r samples.Release) string {
	r.VersionsYAML = fullMap
	file, err := c.samples.BuildRelease(ctx, c.Path("releases"), r)
	must(t, err)
	return file
}

func (c *cluster) publish(ctx context.Context, t *testing.T, releases ...samples.Release) {
	for _, r := range releases {
		c.load(ctx, t, c.build(ctx, t, r))
	}
	c.mustRun(ctx, t, "stm", "update", "refresh")
}

// brokenRelease is 2.15.0 with a line of text for the updater's binary.
func brokenRelease(t *testing.T) samples.Release {
	binary, layout := filepath.Join(t.TempDir(), "updater"), filepath.Join(t.TempDir(), "image")
	must(t, os.WriteFile(binary, []byte("no binary\n"), 0o600))
	must(t, ocimage.Write(layout, ocimage.Spec{Name: "updater", Binaries: map[string]string{nodePlatform: binary}, Tags: []string{newPlatform}}))
	text, err := os.ReadFile(filepath.Join(binaries.Root(), "test/samples/platform/2.15/release.yaml"))
	must(t, err)
	return samples.Release{Version: newPlatform, ReleaseYAML: strings.Replace(string(text), "./images/updater", layout, 1)}
}

func (c *cluster) meetBrokenUpdater(ctx context.Context, t *testing.T) {
	before, err := c.leader(ctx)
	must(t, err)
	_, err = c.patchUpdate(ctx, `{"version":"`+newPlatform+`","helmTimeout":"45s"}`)
	must(t, err)
	must(t, eventually(ctx, 5*time.Minute, func(ctx context.Context) error {
		var update v1.ShturvalUpdate
		err := c.get(ctx, v1.Namespace, v1.Name, &update)
		if outcome := report.Of(update.Status.Conditions); err == nil && outcome.Reason != v1.ReasonUpdaterNotStarted {
			return fmt.Errorf("the status is %+v", outcome)
		}
		return err
	}))
	t.Log(c.mustRun(ctx, t, "stm", "update", "status"))
	after, err := c.leader(ctx)
	must(t, err)
	if s := after.Status.ContainerStatuses[0]; after.UID != before.UID || !s.Ready || s.ContainerID != before.Status.ContainerStatuses[0].ContainerID {
		t.Errorf("pod %s leads with the container %+v, want %s, undisturbed", after.Name, s, before.Name)
	}
	c.checkUnchanged(ctx, t, newPlatform)
	must(t, errors.Join(c.nodesAreInService(ctx), c.drainsLeftNothing(ctx), c.nodeWorkIsGone(ctx)))
	for n := 1; n <= c.Nodes; n++ {
		c.mustRunOn(ctx, t, n, "test", "!", "-e", "/var/lib/shturval-update")
	}
}

// updateUnder wants an update to end by itself, in the same state as an undisturbed one.
func (c *cluster) updateUnder(ctx context.Context, t *testing.T, version string, faults ...fault) {
	_, err := c.patchUpdate(ctx, `{"version":"`+version+`","helmTimeout":"10m"}`)
	must(t, err)
	timed(t, "the update", func() { c.followUnder(ctx, t, version, faults...) })
	c.checkArrived(ctx, t, version)
}

func (c *cluster) checkArrived(ctx context.Context, t *testing.T, version string) {
	must(t, errors.Join(c.kubernetesIs(ctx, newKubernetes), c.nodesAreInService(ctx), c.drainsLeftNothing(ctx), c.webHas(ctx, "dark"),
		c.etcdIsOf(ctx, newKubernetes), c.releasesAre(ctx, version, version, "shturval-node-config", "shturval-update", "web", "widgets")))
	must(t, errors.Join(eventually(ctx, 2*time.Minute, c.nodeWorkIsGone), eventually(ctx, 2*time.Minute, c.controlPlaneIsReady)))
	for n := 1; n <= c.ControlPlanes; n++ {
		must(t, c.prints(ctx, n, `^(.*:v`+newKubernetes+`\n){3}$`, "sh", "-c", "grep --no-filename image: /etc/kubernetes/manifests/kube-*"))
	}
	for n := 1; n <= c.Nodes; n++ {
		must(t, c.prints(ctx, n, `^etcdutl\nkubeadm\nkubectl\nkubelet\n$`, "ls", "-A", "/usr/local/bin"))
	}
}
