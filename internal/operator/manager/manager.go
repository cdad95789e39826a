// Package manager sets up the controller-runtime manager that the updater's controllers share.
package manager

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// With one control plane, the API is away for a minute while we upgrade it. The lease outlasts that.
const (
	leaseDuration = 120 * time.Second
	renewDeadline = 100 * time.Second

	reconcileTimeout = 5 * time.Minute
	apiPoll          = 2 * time.Second
)

// Manager is a controller-runtime manager with what our controllers share. Only their Setup functions see it: each gives its reconciler what that uses.
//
// After a restart of the API server a cache can be half a minute behind. So a cache may say wait, and only a live read says go.
type Manager struct {
	ctrl.Manager
	Self      Self
	Clock     clock.PassiveClock
	Events    events.EventRecorder
	Clientset kubernetes.Interface
	// Cache has the Nodes, our five kinds, the version record, the node pods, the control planes' pods and kubeadm-config.
	Cache client.Reader
	// Live asks the API server for all but the list of the Nodes, and Direct for that too.
	Live, Direct client.Client
	NodeLister   *kubeadm.NodeLister
	Releases     *source.Releases
	Drainer      drain.Drainer
	Machines     *clusterapi.Link
	Pulls        *pullcheck.Prover
}

// Addresses are where the manager listens. An empty one is not served.
type Addresses struct{ Health, Metrics, Profile string }

// New waits until the API server answers for our kinds. So a pod that is ready can work, leader or not.
func New(ctx context.Context, cfg *rest.Config, self Self, listen Addresses) (*Manager, error) {
	m := &Manager{Self: self, Clock: clock.RealClock{}, Releases: &source.Releases{}}
	known, err := kubeclient.Scheme()
	if err != nil {
		return nil, err
	}
	if m.Direct, err = client.New(cfg, client.Options{Scheme: known}); err != nil {
		return nil, err
	}
	if m.Clientset, err = kubernetes.NewForConfig(cfg); err != nil {
		return nil, err
	}
	if err := awaitAPI(ctx, m.Direct); err != nil {
		return nil, err
	}
	options, err := options(cfg, known, self, listen)
	if err != nil {
		return nil, err
	}
	if m.Manager, err = ctrl.NewManager(cfg, options); err != nil {
		return nil, fmt.Errorf("set up the manager: %w", err)
	}
	if m.NodeLister, err = newNodeLister(ctx, m.Manager); err != nil {
		return nil, fmt.Errorf("watch nodes: %w", err)
	}
	for _, kind := range cached {
		if _, err := m.GetCache().GetInformer(ctx, kind); err != nil {
			return nil, fmt.Errorf("watch %T: %w", kind, err)
		}
	}
	m.Cache, m.Live = kubeadm.Reader{Reader: m.GetCache(), NodeLister: m.NodeLister}, kubeadm.Client{Client: m.Direct, NodeLister: m.NodeLister}
	m.Events, m.Drainer = m.GetEventRecorder(v1.Name), drain.New(m.Clientset, m.Live)
	m.Machines = clusterapi.NewLink(ctx, cfg, m.Direct)
	m.Pulls = pullcheck.NewProver(ctx, m.Clientset, m.Clock)
	if err := m.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return nil, err
	}
	return m, m.AddReadyzCheck("ping", healthz.Ping)
}

func awaitAPI(ctx context.Context, c client.Reader) error {
	return wait.PollUntilContextCancel(ctx, apiPoll, true, func(ctx context.Context) (bool, error) {
		err := c.List(ctx, &v1.ShturvalUpdateList{}, client.InNamespace(v1.Namespace))
		if err != nil {
			ctrl.Log.Info("Waiting for the API server", "error", err.Error())
		}
		return err == nil, nil
	})
}

func options(cfg *rest.Config, known *runtime.Scheme, self Self, listen Addresses) (ctrl.Options, error) {
	// With the pod's name as its identity, a container that restarts need not wait for its own lease to run out.
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, v1.Namespace, v1.Name,
		resourcelock.ResourceLockConfig{Identity: self.Pod}, cfg, renewDeadline/4)
	if err != nil {
		return ctrl.Options{}, err
	}
	watched, err := cacheOptions()
	if err != nil {
		return ctrl.Options{}, err
	}
	return ctrl.Options{
		Scheme:                              known,
		HealthProbeBindAddress:              listen.Health,
		PprofBindAddress:                    listen.Profile,
		Metrics:                             metrics.Options{BindAddress: cmp.Or(listen.Metrics, "0")},
		LeaderElection:                      true,
		LeaderElectionID:                    v1.Name,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       new(leaseDuration),
		RenewDeadline:                       new(renewDeadline),
		Controller:                          config.Controller{ReconciliationTimeout: reconcileTimeout, SkipNameValidation: new(true)},
		Cache:                               watched,
	}, nil
}
