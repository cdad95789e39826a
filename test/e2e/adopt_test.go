//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/lab"
)

const (
	firstRelease, nextRelease = "1.0.0", "1.1.0"
	nodePlatform              = "linux/" + runtime.GOARCH
)

// TestAdopt takes a cluster that was not prepared for the updater through the five documented commands.
func TestAdopt(t *testing.T) {
	t.Parallel()
	ctx := interruptible(t)
	c := startOrdinaryCluster(ctx, t)
	for _, step := range []struct {
		name string
		run  func(context.Context, *testing.T)
	}{
		{"before", c.checkOrdinary},
		{"release", c.writeReleases},
		{"install", c.adopt},
		{"update", c.updateAdopted},
		{"after", c.checkUpdated},
		{"packages", c.reinstallPackages},
		{"late", c.bringUpOutdatedNode},
		{"uninstall", c.uninstall},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(ctx, t) }) {
			return
		}
	}
}

// stm runs the command in the administrator's folder, with a cache that begins empty, and logs all that it prints.
func (c *cluster) stm(ctx context.Context, t *testing.T, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	start := time.Now()
	out := c.mustRun(ctx, t, append([]string{
		"env", "--chdir", c.Path("platform"), "COSIGN_PASSWORD=lab", "XDG_CACHE_HOME=" + c.Path("cache"),
		"sh", "-c", `exec stm "$@" 2>&1`, "sh",
	}, args...)...)
	t.Logf("stm %s: %s\n%s", strings.Join(args, " "), time.Since(start).Round(100*time.Millisecond), out)
}

// checkOrdinary shows that what is found later was stm's doing.
func (c *cluster) checkOrdinary(ctx context.Context, t *testing.T) {
	must(t, c.kubernetesIs(ctx, oldKubernetes))
	must(t, c.networkIsClosed(ctx))
	must(t, errors.Join(c.addOnsAreOwn(ctx), c.runtimesAreMixed(ctx), c.etcdIsOf(ctx, oldKubernetes)))
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return c.operandIs(ctx, lab.OldOperand) }))
	must(t, eventually(ctx, 2*time.Minute, c.releasesAnswer))
	if held := c.mustRun(ctx, t, "crane", "catalog", strings.Split(lab.Mirror, "/")[0]); held != "" {
		t.Errorf("the mirror holds %s", held)
	}
	for n := 1; n <= lab.Nodes; n++ {
		if config := c.mustRunOn(ctx, t, n, "grep", "--recursive", "", "/etc/containerd"); strings.Contains(config, lab.Hub) {
			t.Errorf("containerd on %s knows the mirror:\n%s", nodeName(n), config)
		}
		must(t, c.kubeletPackageIs(ctx, n, lab.FirstRevision))
	}
}

func (c *cluster) writeReleases(ctx context.Context, t *testing.T) {
	must(t, os.Mkdir(c.Path("platform"), 0o750))
	c.stm(ctx, t, "release", "init", "--updater-image", "oci:"+c.makeImage(ctx, t))
	c.operandIsListed(t)
	c.stm(ctx, t, "release", "next", "--kubernetes", newKubernetes, "--service", "web="+lab.NewApp,
		"--service", "store="+lab.NewApp, "--image", lab.OldOperand+"=drop", "--image-list", "store="+lab.NewOperandList)
	c.addHostChanges(ctx, t)
	c.stm(ctx, t, "bundle", "build", "release-"+firstRelease+".yaml", "release.yaml", "--key", "cosign.key", "--to", lab.Mirror)
}

// makeImage does what "make image" does, for the nodes' platform alone.
func (c *cluster) makeImage(ctx context.Context, t *testing.T) string {
	updater, err := binaries.Build(ctx, "updater")
	must(t, err)
	chart, err := chartutil.LoadChartfile(filepath.Join(binaries.Root(), "charts/shturval-update/Chart.yaml"))
	must(t, err)
	layout := c.Path("updater-image")
	must(t, ocimage.Write(layout, ocimage.Spec{
		Name: "updater", Binaries: map[string]string{nodePlatform: updater}, Tags: []string{chart.AppVersion},
	}))
	return layout
}

func (c *cluster) adopt(ctx context.Context, t *testing.T) {
	before := c.workloadsNow(ctx, t)
	user, passwordFile := c.PullLogin()
	// The two values are for nodes that are containers, and for a short test.
	c.stm(ctx, t, "install", "--from", lab.Mirror, "--key", "cosign.pub", "--version", firstRelease, "--ca-file", c.CAFile(), "--yes",
		"--pull-username", user, "--pull-password-file", passwordFile,
		"--set", "update.kubeadm.ignorePreflightErrors={SystemVerification}", "--set", "update.nodes.soak=5s")
	must(t, eventually(ctx, time.Minute, func(ctx context.Context) error { return c.isIdleOn(ctx, firstRelease) }))
	must(t, c.releasesAnswer(ctx))
	if after := c.workloadsNow(ctx, t); !maps.Equal(before, after) {
		t.Errorf("the workloads were\n%v\nand are now\n%v", before, after)
	}
}

func (c *cluster) updateAdopted(ctx context.Context, t *testing.T) {
	must(t, errors.Join(c.addOnsAreOwn(ctx), c.newOperandIsUnknown(ctx)))
	c.stm(ctx, t, "update", "start", nextRelease, "--wait", "--yes")
}

func (c *cluster) checkUpdated(ctx context.Context, t *testing.T) {
	const atOnce, soon = 0, 2 * time.Minute
	for _, check := range []struct {
		name   string
		within time.Duration
		check  func(context.Context) error
	}{
		{"the release is installed", atOnce, func(ctx context.Context) error { return c.isIdleOn(ctx, nextRelease) }},
		{"the API server and the kubelets are new", atOnce, func(ctx context.Context) error { return c.kubernetesIs(ctx, newKubernetes) }},
		{"etcd is the one that kubeadm names", atOnce, func(ctx context.Context) error { return c.etcdIsOf(ctx, newKubernetes) }},
		{"the cluster's own kube-proxy and CoreDNS are as they were", atOnce, c.addOnsAreUntouched},
		{"the operand runs from the new registry", soon, func(ctx context.Context) error { return c.operandIs(ctx, lab.NewOperand) }},
		{"each new binary was tried on each node beforehand", atOnce, c.allWasTried},
		{"no node is cordoned", atOnce, c.nodesAreInService},
		{"no isolated pod or taint of the drain is left", atOnce, c.drainsLeftNothing},
		{"each host has the components, and ran the script once before its one reboot", atOnce, c.hostsAreChanged},
		{"the Helm releases have their charts and the administrator's values", atOnce, c.releasesKeptValues},
		{"DNS and the applications answer", soon, c.releasesAnswer},
		{"every pod of the release runs an image from the mirror", soon, c.podsComeFromTheMirror},
		{"no node operation or node pod is left", soon, c.nodeWorkIsGone},
		{"there is no route outside", atOnce, c.networkIsClosed},
	} {
		t.Run(check.name, func(t *testing.T) { must(t, eventually(ctx, check.within, check.check)) })
	}
}

// bringUpOutdatedNode replaces a worker with one from the old packages.
func (c *cluster) bringUpOutdatedNode(ctx context.Context, t *testing.T) {
	const n = 2
	must(t, c.Rejoin(ctx, n))
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return c.lateNodesAre(ctx, nodeName(n)) }))
	c.stm(ctx, t, "node", "update", nodeName(n))
	must(t, c.kubernetesIs(ctx, newKubernetes))
	must(t, errors.Join(c.hostIsChanged(ctx, n), c.addOnsAreUntouched(ctx)))
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return c.lateNodesAre(ctx) }))
}

func (c *cluster) uninstall(ctx context.Context, t *testing.T) {
	must(t, eventually(ctx, 3*time.Minute, c.clusterRuns))
	c.stm(ctx, t, "uninstall", "--yes")
	must(t, c.drainsLeftNothing(ctx))
	must(t, c.nodeWorkIsGone(ctx))
	must(t, c.updaterIsGone(ctx))
	c.mustRun(ctx, t, "kubectl", "--namespace", "web", "rollout", "restart", "deployment/web")
	c.mustRun(ctx, t, "kubectl", "--namespace", "web", "rollout", "status", "deployment/web", "--timeout", "2m")
	must(t, eventually(ctx, time.Minute, c.clusterRuns))
}
