//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/lab"
	"github.com/shturval-updater/shturval-updater/test/samples"
)

// cluster is the lab with the sample platform on it.
type cluster struct {
	*lab.Lab
	lab.Shape
	samples *samples.Set
	walk    samples.Walk
	// leftOut is a node that is cordoned, and that a waiver keeps out of the update.
	leftOut string
	// ownAddOns is how the ordinary cluster's add-ons were at first.
	ownAddOns map[string]string
	api       client.Client
	// watcher has no timeout, which would cut its watches.
	watcher   discoveryv1.EndpointSlicesGetter
	discovery *discovery.DiscoveryClient
}

// interruptible ends on Ctrl-C and ahead of go test's timeout, as either would skip the cleanup.
func interruptible(t testing.TB) context.Context {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	if test, ok := t.(*testing.T); ok {
		if deadline, ok := test.Deadline(); ok {
			ctx, stop = context.WithDeadline(ctx, deadline.Add(-reportTimeout-30*time.Second))
			t.Cleanup(stop)
		}
	}
	return ctx
}

var usualShape = lab.Shape{ControlPlanes: 1, Nodes: lab.Nodes, DNS: true}

// startCluster takes an empty lab to an adopted cluster on the old release.
func startCluster(ctx context.Context, t testing.TB) *cluster {
	c := startSamples(ctx, t, usualShape, usualWalk, oldPlatform, newPlatform)
	c.create(ctx, t, oldPlatform, c.samples.Bundle(oldPlatform))
	return c
}

// startSamples starts a lab without a cluster, and builds bundles for it.
func startSamples(ctx context.Context, t testing.TB, shape lab.Shape, walk samples.Walk, versions ...string) *cluster {
	c := &cluster{Shape: shape, walk: walk}
	timed(t, "start the lab", func() { c.startLab(ctx, t, lab.Prepared) })
	timed(t, "build the bundles", func() {
		var err error
		c.samples, err = samples.Build(ctx, samples.Options{Dir: c.Path(), KubernetesImages: lab.Images, Walk: walk, Versions: append([]string{}, versions...)})
		must(t, err)
	})
	return c
}

func (c *cluster) create(ctx context.Context, t testing.TB, version, bundle string) {
	timed(t, "load "+version, func() { c.load(ctx, t, bundle) })
	timed(t, "create the cluster", func() { must(t, c.CreateCluster(ctx, c.walk.At(version), c.Shape)) })
	c.attach(ctx, t)
	timed(t, "install the platform", func() { c.install(ctx, t, version) })
}

func (c *cluster) load(ctx context.Context, t testing.TB, bundle string) {
	c.mustRun(ctx, t, "stm", "bundle", "load", bundle, "--to", lab.Mirror, "--key", c.samples.PublicKey)
}

func (c *cluster) startLab(ctx context.Context, t testing.TB, name lab.Name) {
	var err error
	c.Lab, err = lab.Start(ctx, name)
	must(t, err)
	t.Cleanup(func() {
		if os.Getenv("LAB_KEEP") == "1" {
			t.Logf("The lab stays up, with its files in %s. Remove it with: LAB=%s test/lab/lab.sh down", c.Path(), name)
			return
		}
		must(t, c.Close(ctx))
	})
	add := func(path string, err error) {
		must(t, err)
		must(t, c.AddBinary(path))
	}
	add(binaries.Build(ctx, "stm"))
	add(binaries.Tool(ctx, "helm"))
	add(binaries.Tool(ctx, "crane"))
	kubernetes, err := binaries.Kubernetes(ctx, newKubernetes)
	add(filepath.Join(kubernetes, "kubectl"), err)
}

// attach connects to the new cluster, and reports on it if the test fails.
func (c *cluster) attach(ctx context.Context, t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			c.report(context.WithoutCancel(ctx), t)
		}
	})
	must(t, c.connect())
}

func (c *cluster) connect() error {
	config, err := c.RESTConfig()
	if err != nil {
		return err
	}
	log.SetLogger(logr.Discard())
	if c.watcher, err = discoveryv1.NewForConfig(config); err != nil {
		return err
	}
	config.Timeout = 10 * time.Second
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), apiextensionsv1.AddToScheme(types), v1.AddToScheme(types)); err != nil {
		return err
	}
	if c.api, err = client.New(config, client.Options{Scheme: types}); err != nil {
		return err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfig(config)
	return err
}

func (c *cluster) install(ctx context.Context, t testing.TB, version string) {
	c.mustRun(ctx, t, "kubectl", "create", "namespace", v1.Namespace)
	c.mustRun(ctx, t, "kubectl", "--namespace", v1.Namespace, "create", "secret", "docker-registry", "mirror",
		"--from-file", ".dockerconfigjson="+c.DockerConfigFile())
	helm := func(ctx context.Context, args ...string) error {
		_, err := c.Run(ctx, append(append([]string{"helm"}, args...), "--ca-file", c.CAFile())...)
		return err
	}
	must(t, samples.Install(ctx, helm, lab.Mirror, c.samples, version,
		"--set-file", "channel.caBundle="+c.CAFile(),
		"--set", "channel.pullSecret=mirror",
		"--set", "update.kubeadm.ignorePreflightErrors={SystemVerification}",
		"--set", "update.nodes.soak=5s",
	))
}

func (c *cluster) get(ctx context.Context, namespace, name string, into client.Object) error {
	return c.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
}

func (c *cluster) mustRun(ctx context.Context, t testing.TB, command ...string) string {
	t.Helper()
	out, err := c.Run(ctx, command...)
	must(t, err)
	return out
}

func (c *cluster) mustRunOn(ctx context.Context, t testing.TB, node int, command ...string) string {
	t.Helper()
	out, err := c.RunOnNode(ctx, node, command...)
	must(t, err)
	return out
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func timed(t testing.TB, name string, step func()) {
	t.Helper()
	start := time.Now()
	step()
	t.Logf("%s: %s", name, time.Since(start).Round(100*time.Millisecond))
}

// eventually tries check until it passes, and returns its last error once the time is up.
func eventually(ctx context.Context, within time.Duration, check func(context.Context) error) error {
	for deadline := time.Now().Add(within); ; time.Sleep(sampleInterval) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			return fmt.Errorf("after %s: %w", within, err)
		}
	}
}
