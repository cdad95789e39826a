// Package controlplane runs a real etcd, API server, controller manager and scheduler
// as local processes on loopback, and can move them to another Kubernetes version.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// startTimeout is far above the usual few seconds, as tests share the machine with the compiler.
const startTimeout = 3 * time.Minute

// Options say what to run.
type Options struct {
	// Dir gets the data, the credentials and the logs.
	Dir string
	// Version is a Kubernetes version such as "1.33.4".
	Version string
	// APIOnly leaves out the controller manager and the scheduler. As nothing then makes
	// ServiceAccounts, pods are admitted without one.
	APIOnly bool
	// APIServerArgs are added to the API server's flags at each start.
	APIServerArgs []string
	// Large is for thousands of pods. It takes a recent etcd, which needs minutes to compile, and lets each component use every processor.
	Large bool
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	// Config and the file Kubeconfig are the administrator's.
	Config     *rest.Config
	Kubeconfig string
	Client     kubernetes.Interface
	// NodeSocket is the unix socket on which the API server asks, with HTTP CONNECT, for each
	// connection to a node, a pod or a Service. Whoever simulates those listens on it.
	NodeSocket string

	opts                        Options
	apiPort, etcdPort, peerPort *loopback.Port

	mu         sync.Mutex
	etcd       *process.Process
	components []*process.Process
	version    string
	starts     int64
	// serving is the number of the API server's start, and 0 from its stop until it is ready again.
	serving atomic.Int64
}

// Start returns once the API server is ready. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	c := &ControlPlane{opts: opts}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return c, nil
}

func (c *ControlPlane) start(ctx context.Context) (err error) {
	if err := os.MkdirAll(c.opts.Dir, 0o750); err != nil {
		return err
	}
	for _, port := range []**loopback.Port{&c.apiPort, &c.etcdPort, &c.peerPort} {
		if *port, err = loopback.Reserve(); err != nil {
			return err
		}
	}
	if err := errors.Join(c.writeCredentials(), c.writeEgressConfig()); err != nil {
		return err
	}
	etcd, err := c.etcdProgram(ctx)
	if err != nil {
		return err
	}
	if c.etcd, err = c.run(ctx, etcd, c.etcdArgs()); err != nil {
		return err
	}
	return c.Upgrade(ctx, c.opts.Version)
}

func (c *ControlPlane) etcdProgram(ctx context.Context) (string, error) {
	if c.opts.Large {
		return binaries.RecentEtcd(ctx)
	}
	return binaries.Tool(ctx, "etcd")
}

// Upgrade restarts the Kubernetes components on the binaries of version, with the same data, port
// and credentials. It does nothing if they are on that version.
func (c *ControlPlane) Upgrade(ctx context.Context, version string) error {
	dir, err := binaries.Kubernetes(ctx, version)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if version == c.version {
		return nil
	}
	c.stopComponents()
	start := func(name string, args []string) error {
		p, err := c.run(ctx, filepath.Join(dir, name), args)
		if err == nil {
			c.components = append(c.components, p)
		}
		return err
	}
	if err := start("kube-apiserver", c.apiServerArgs()); err != nil {
		return err
	}
	if err := c.awaitReady(ctx, c.components[0]); err != nil {
		return err
	}
	c.version, c.starts = version, c.starts+1
	c.serving.Store(c.starts)
	if c.opts.APIOnly {
		return nil
	}
	return errors.Join(start("kube-controller-manager", c.controllerManagerArgs()), start("kube-scheduler", c.schedulerArgs()))
}

func (c *ControlPlane) run(ctx context.Context, binary string, args []string) (*process.Process, error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), binary, args...)
	// Nothing is inherited, as etcd reads settings from the environment. Collecting
	// garbage less often makes the start much quicker on a small machine.
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH, "GOGC=200"}
	if !c.opts.Large {
		// Many run side by side, where threads that look for work only take time from the others.
		cmd.Env = append(cmd.Env, "GOMAXPROCS=1", "GOGC=400")
	}
	cmd.Dir = c.opts.Dir
	return process.Start(cmd, c.path(filepath.Base(binary)+".log"))
}

func (c *ControlPlane) awaitReady(ctx context.Context, apiServer *process.Process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := c.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
		if err == nil {
			return nil
		}
		select {
		case <-c.etcd.Done():
			return fmt.Errorf("etcd ended:\n%s", process.Tail(c.path("etcd.log"), 10))
		case <-apiServer.Done():
			return fmt.Errorf("the API server ended:\n%s", process.Tail(c.path("kube-apiserver.log"), 10))
		case <-ctx.Done():
			return fmt.Errorf("wait for the API server: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Undisturbed runs do, and reports whether one API server was serving all that time.
func (c *ControlPlane) Undisturbed(do func()) bool {
	before := c.serving.Load()
	do()
	return before != 0 && c.serving.Load() == before
}

// Halt stops all but etcd, until the next Upgrade.
func (c *ControlPlane) Halt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopComponents()
}

// Port returns the API server's port, which no other control plane on this machine has.
func (c *ControlPlane) Port() int {
	return c.apiPort.Number
}

// Close ends all processes. It leaves Dir in place.
func (c *ControlPlane) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopComponents()
	if c.etcd != nil {
		c.etcd.Kill()
	}
	for _, port := range []*loopback.Port{c.apiPort, c.etcdPort, c.peerPort} {
		if port != nil {
			port.Release()
		}
	}
}

// stopComponents does not ask politely, as the API server would wait a minute for open watches.
func (c *ControlPlane) stopComponents() {
	c.serving.Store(0)
	for _, p := range c.components {
		p.Kill()
	}
	c.components, c.version = nil, ""
}

func (c *ControlPlane) path(name string) string {
	return filepath.Join(c.opts.Dir, name)
}
