// Package kubelet simulates the nodes of a kubeadm cluster. It works through the API server only,
// as kubelets do, and answers what the API server proxies to a kubelet.
//
// Every pod's images must be in the mirror. A pod whose arguments start with "run" is the updater, and
// really runs, as a local process. One that starts with "host" is a task of the updater on a node, whose
// effect is simulated. "exit N" ends with that code, and any other pod is simply reported as running.
package kubelet

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/sandbox/controlplane"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// retryDelay is the pause after a failed request, most often to an API server that is restarting.
const retryDelay = 200 * time.Millisecond

// Options describe the nodes, which are named control-plane-1, worker-1 and so on.
type Options struct {
	// Dir gets the updater's binaries, files and logs.
	Dir                    string
	ControlPlane           *controlplane.ControlPlane
	Mirror                 Mirror
	Version                string
	ControlPlanes, Workers int
	// Frugal nodes renew no leases, and share one pull of each image.
	Frugal bool
}

// Nodes is all simulated nodes of one cluster.
type Nodes struct {
	runtimes runtimes

	opts   Options
	client kubernetes.Interface
	// These count the addresses given out.
	updaterPods, otherPods atomic.Uint32

	// life ends with Close, and so does all that is in running.
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	unpacking sync.Mutex
	// pulled maps what Frugal nodes have pulled to its name.Digest.
	pulled sync.Map

	mu         sync.Mutex
	nodes      map[string]*node
	addresses  map[string]*node
	updaters   map[types.UID]*process.Process
	onHostTask func(node string, task hosttask.Task) Outcome
	override   Override
	hostRuns   []*hostRun
	startups   map[string]Startup
}

// Start registers the nodes and runs their pods until Close. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Nodes, error) {
	if err := os.MkdirAll(opts.Dir, 0o750); err != nil {
		return nil, err
	}
	n := &Nodes{
		opts:      opts,
		client:    opts.ControlPlane.Client,
		nodes:     map[string]*node{},
		addresses: map[string]*node{},
		startups:  map[string]Startup{},
		updaters:  map[types.UID]*process.Process{},
	}
	// client-go would log each request that a pod's removal cuts short.
	n.life, n.stop = context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	if err := n.joinFirstNodes(ctx); err != nil {
		return nil, fmt.Errorf("register the simulated nodes: %w", err)
	}
	api, err := n.listenAPI(ctx)
	if err != nil {
		return nil, fmt.Errorf("serve the kubelets' API: %w", err)
	}
	n.running.Go(func() { n.serveAPI(n.life, api) })
	n.running.Go(func() { n.watchPods(n.life) })
	if !opts.Frugal {
		n.running.Go(func() { n.renewLeases(n.life) })
	}
	return n, nil
}

func (n *Nodes) joinFirstNodes(ctx context.Context) error {
	if err := n.createConfigMaps(ctx); err != nil {
		return err
	}
	for i := range n.opts.ControlPlanes {
		if err := n.Join(ctx, NodeSpec{Name: fmt.Sprintf("control-plane-%d", i+1), Version: n.opts.Version, ControlPlane: true}); err != nil {
			return err
		}
	}
	for i := range n.opts.Workers {
		if err := n.Join(ctx, NodeSpec{Name: fmt.Sprintf("worker-%d", i+1), Version: n.opts.Version}); err != nil {
			return err
		}
	}
	return nil
}

// Close kills the updater's processes and stops all reporting.
func (n *Nodes) Close() {
	n.stop()
	n.running.Wait()
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
