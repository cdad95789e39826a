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

	"github.com/shturval-updater/shturval-updater/internal/host"
	"github.com/shturval-updater/shturval-updater/test/sandbox/controlplane"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// retryDelay is the pause after a failed request, most often to an API server that is restarting.
const retryDelay = 200 * time.Millisecond

// Options describe the nodes, which are named control-plane-1, worker-1 and so on.
type Options struct {
	// Dir gets the updater's programs, files and logs.
	Dir                    string
	ControlPlane           *controlplane.ControlPlane
	Mirror                 Mirror
	Version                string
	ControlPlanes, Workers int
}

// Nodes is all simulated nodes of one cluster.
type Nodes struct {
	opts   Options
	client kubernetes.Interface
	nodes  map[string]*node
	// These count the addresses given out.
	updaterPods, otherPods atomic.Uint32

	// stopped is closed by Close, and ends all that is in running.
	stopped <-chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	unpacking sync.Mutex

	mu         sync.Mutex
	updaters   map[types.UID]*process.Process
	onHostTask func(node string, task host.Task) Outcome
	hostRuns   []*hostRun
	startups   map[string]Startup
}

// Start registers the nodes and runs their pods until Close. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Nodes, error) {
	if err := os.MkdirAll(opts.Dir, 0o750); err != nil {
		return nil, err
	}
	n := &Nodes{
		opts:     opts,
		client:   opts.ControlPlane.Client,
		nodes:    map[string]*node{},
		startups: map[string]Startup{},
		updaters: map[types.UID]*process.Process{},
	}
	if err := n.join(ctx); err != nil {
		return nil, fmt.Errorf("register the simulated nodes: %w", err)
	}
	api, err := n.listenAPI(ctx)
	if err != nil {
		return nil, fmt.Errorf("serve the kubelets' API: %w", err)
	}
	// client-go would log each request that a pod's removal cuts short.
	ctx, n.stop = context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	n.stopped = ctx.Done()
	n.running.Go(func() { n.serveAPI(ctx, api) })
	n.running.Go(func() { n.watchPods(ctx) })
	n.running.Go(func() { n.renewLeases(ctx) })
	return n, nil
}

func (n *Nodes) join(ctx context.Context) error {
	if err := n.createConfigMaps(ctx); err != nil {
		return err
	}
	for i := range n.opts.ControlPlanes {
		node := &node{name: fmt.Sprintf("control-plane-%d", i+1), controlPlane: true}
		if err := n.register(ctx, node); err != nil {
			return err
		}
		if err := n.writeMirrorPods(ctx, node, n.opts.Version); err != nil {
			return err
		}
	}
	for i := range n.opts.Workers {
		if err := n.register(ctx, &node{name: fmt.Sprintf("worker-%d", i+1)}); err != nil {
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
