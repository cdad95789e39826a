// Package sandbox runs a cluster without root, on loopback. etcd, the API server, the controller manager,
// the scheduler, the registry, Helm, stm and the updater are real. Only the nodes are simulated.
// Several sandboxes can run side by side.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox/controlplane"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

// Options describe a sandbox. The zero value is one control plane and two workers on platform 2.14.0,
// with an anonymous plain HTTP mirror that holds only that release.
type Options struct {
	// ControlPlanes and Workers count the nodes, unless both are zero. One real API server stands for
	// all control planes. Without workers, they have no taint.
	ControlPlanes, Workers int
	// Mirror can ask for TLS and a password, which the channel is then given.
	Mirror testregistry.Options
	// Version is the platform version to start on. It may be "2.13.0".
	Version string
	// UpdaterArgs are added to the "helm install" of the updater, after a soak time of 1s.
	UpdaterArgs []string
	// APIServerArgs are added to the flags of the real API server, also after an upgrade.
	APIServerArgs []string
	// Bare leaves the mirror empty, installs nothing, and builds neither stm nor the samples.
	Bare bool
	// Ordinary fills the mirror and installs nothing. Neither kubeadm nor the nodes know the mirror, so stm install has work to do.
	Ordinary bool
	// Large fits thousands of nodes on a small machine: they renew no leases and share one pull of each image, and etcd is a recent one.
	Large bool
}

type (
	// Outcome is for Sandbox.OnHostTask.
	Outcome = kubelet.Outcome
	// NodeSpec is for Sandbox.Join.
	NodeSpec = kubelet.NodeSpec
	// HostTask is for Sandbox.HostTasks.
	HostTask = kubelet.HostTask
)

// Sandbox is a running cluster with its mirror.
type Sandbox struct {
	// Nodes has the means to disturb and to observe the nodes and the updater.
	*kubelet.Nodes

	Dir string
	// Config, Client and the file Kubeconfig are the administrator's.
	Config     *rest.Config
	Client     kubernetes.Interface
	Kubeconfig string
	// Mirror is "127.0.0.1:PORT/platform", which Registry serves.
	Mirror   string
	Registry *testregistry.Registry
	Samples  *samples.Set

	opts         Options
	controlPlane *controlplane.ControlPlane
}

// Start runs a sandbox until the test ends. If the test fails, it shows the updater's logs.
func Start(t testing.TB, opts Options) *Sandbox {
	t.Helper()
	if testing.Short() {
		t.Skip("a sandbox is too slow for -short")
	}
	s, err := New(t.Context(), t.TempDir(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		if t.Failed() {
			t.Log(s.UpdaterLogs(30))
		}
	})
	return s
}

// New runs a sandbox in dir until Close. ctx bounds only the start.
func New(ctx context.Context, dir string, opts Options) (*Sandbox, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if opts.ControlPlanes == 0 && opts.Workers == 0 {
		opts.Workers = 2
	}
	opts.ControlPlanes, opts.Version = max(opts.ControlPlanes, 1), cmp.Or(opts.Version, samples.Baseline)
	s := &Sandbox{Dir: dir, opts: opts}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) error {
	mirror, err := s.startMirror()
	if err != nil {
		return err
	}
	if err := s.linkPrograms(ctx); err != nil {
		return err
	}
	if err := s.bringUp(ctx, mirror); err != nil {
		return errors.Join(err, errors.New(s.describe(ctx)))
	}
	return nil
}

func (s *Sandbox) bringUp(ctx context.Context, mirror kubelet.Mirror) error {
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() error { return s.startCluster(starting, mirror) })
	if s.opts.Bare {
		return group.Wait()
	}
	group.Go(func() error { return s.fillMirror(starting) })
	if err := group.Wait(); err != nil {
		return err
	}
	if s.opts.Ordinary {
		return s.ForgetMirror(ctx)
	}
	return s.install(ctx)
}

func (s *Sandbox) startCluster(ctx context.Context, mirror kubelet.Mirror) (err error) {
	version := samples.KubernetesVersion(s.opts.Version)
	s.controlPlane, err = controlplane.Start(ctx, controlplane.Options{
		Dir:           s.path(controlPlaneDir),
		Version:       version,
		APIServerArgs: s.opts.APIServerArgs,
		Large:         s.opts.Large,
	})
	if err != nil {
		return err
	}
	s.Config, s.Client = s.controlPlane.Config, s.controlPlane.Client
	s.Kubeconfig = s.controlPlane.Kubeconfig
	s.Nodes, err = kubelet.Start(ctx, kubelet.Options{
		Dir:           s.path("pods"),
		ControlPlane:  s.controlPlane,
		Mirror:        mirror,
		Version:       version,
		ControlPlanes: s.opts.ControlPlanes,
		Workers:       s.opts.Workers,
		Frugal:        s.opts.Large,
	})
	if err != nil {
		return err
	}
	return s.awaitControllers(ctx)
}

// Close ends all processes. It leaves Dir in place.
func (s *Sandbox) Close() {
	if s.Nodes != nil {
		s.Nodes.Close()
	}
	if s.controlPlane != nil {
		s.controlPlane.Close()
	}
	if s.Registry != nil {
		s.Registry.Close()
	}
}

func (s *Sandbox) path(name string) string {
	return filepath.Join(s.Dir, name)
}

func (s *Sandbox) writeFile(name string, content []byte) error {
	return os.WriteFile(s.path(name), content, 0o600)
}

// Halt takes the API server away, until UpgradeCluster brings one back.
func (s *Sandbox) Halt() { s.controlPlane.Halt() }

// Undisturbed runs do, and reports whether the API server was neither stopped nor restarted meanwhile.
func (s *Sandbox) Undisturbed(do func()) bool { return s.controlPlane.Undisturbed(do) }
