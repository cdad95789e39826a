// Package clusterapi puts a sandbox under Cluster API. The core controller, its webhooks and all CRDs
// of Cluster API are real. The infrastructure provider and the controllers for kubeadm are stand-ins
// that run in the test's process, and their machines are the sandbox's simulated nodes.
//
// Its tests have the build tag "clusterapi", and "make test-cluster-api" runs them.
package clusterapi

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/controlplane"
)

// The names of the rig's objects.
const (
	Namespace        = "fleet"
	ClusterName      = "prod"
	ControlPlaneName = "prod-control-plane"
	// ControlPlaneTemplate is the first template of a Kubeadm control plane.
	ControlPlaneTemplate = "control-plane-1-33"
	// PoolLabel is the label with which a pool's kubelets register.
	PoolLabel = "pool"
)

// ControlPlaneKind says what the Cluster's controlPlaneRef names.
type ControlPlaneKind int

const (
	// Stub is externally managed and has no Machines. Its version follows kubeadm-config.
	Stub ControlPlaneKind = iota
	// Kubeadm is a KubeadmControlPlane, whose first Machines adopt the sandbox's control-plane nodes.
	Kubeadm
)

// Options describe a rig. The zero value is a cluster that manages itself, with a Stub control plane.
type Options struct {
	// Separate keeps Cluster API's objects in a management cluster of their own.
	Separate     bool
	ControlPlane ControlPlaneKind
}

// Rig is a running Cluster API. Its methods end the test on an error.
type Rig struct {
	// Client, Config and the file Kubeconfig are the administrator's, in the management cluster.
	// The file refers to no other.
	Client     client.WithWatch
	Config     *rest.Config
	Kubeconfig string

	t        testing.TB
	dir      string
	sandbox  *sandbox.Sandbox
	provider *provider
	loops    sync.WaitGroup
}

// Start runs Cluster API for a sandbox until the test ends. If the test fails, it shows the logs.
func Start(t testing.TB, s *sandbox.Sandbox, opts Options) *Rig {
	t.Helper()
	r := &Rig{t: t, dir: t.TempDir(), sandbox: s, Config: s.Config, Kubeconfig: s.Kubeconfig}
	r.must(requireIsolation())
	if opts.Separate {
		r.startManagementCluster()
	}
	r.connect()
	r.startCore()
	t.Cleanup(r.loops.Wait)
	r.provider = newProvider(r.Client, s.Nodes)
	r.keepRunning("provider's watch", pollInterval, r.provider.watch)
	r.keepRunning("provider", pollInterval, r.provider.reconcile)
	if opts.ControlPlane == Kubeadm {
		r.startKubeadmControlPlane()
	} else {
		r.startStubControlPlane()
	}
	r.await("Cluster API to reach the cluster", r.clusterConnected)
	return r
}

func (r *Rig) startManagementCluster() {
	r.t.Helper()
	management, err := controlplane.Start(r.t.Context(), controlplane.Options{
		Dir:     filepath.Join(r.dir, "management"),
		Version: r.version()[1:],
	})
	r.must(err)
	r.t.Cleanup(management.Close)
	r.Config, r.Kubeconfig = management.Config, management.Kubeconfig
}

func (r *Rig) connect() {
	r.t.Helper()
	scheme, err := kubeclient.Scheme()
	r.must(err)
	addStubKinds(scheme)
	// Without a logger, controller-runtime prints a stack trace. One that was set before stays.
	log.SetLogger(logr.Discard())
	r.Client, err = client.NewWithWatch(r.Config, client.Options{Scheme: scheme})
	r.must(err)
	r.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}})
}

func (r *Rig) createCluster(controlPlaneKind string) {
	r.t.Helper()
	kubeconfig, err := os.ReadFile(r.sandbox.Kubeconfig)
	r.must(err)
	r.create(&corev1.Secret{ObjectMeta: named(ClusterName + "-kubeconfig"), Data: map[string][]byte{"value": kubeconfig}})
	r.create(&clusterv1.Cluster{ObjectMeta: named(ClusterName), Spec: clusterv1.ClusterSpec{
		ControlPlaneRef: clusterv1.ContractVersionedObjectReference{APIGroup: controlPlaneVersion.Group, Kind: controlPlaneKind, Name: ControlPlaneName},
	}})
}

func (r *Rig) clusterConnected(ctx context.Context) error {
	var cluster clusterv1.Cluster
	if err := r.Client.Get(ctx, Key(ClusterName), &cluster); err != nil {
		return err
	}
	return allTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition, clusterv1.ClusterRemoteConnectionProbeCondition)
}

// version returns the sandbox's Kubernetes version as Cluster API writes it, such as "v1.33.4".
func (r *Rig) version() string {
	r.t.Helper()
	version, err := r.sandbox.ConfiguredVersion(r.t.Context())
	r.must(err)
	return "v" + version
}

func (r *Rig) create(object client.Object) {
	r.t.Helper()
	r.must(r.Client.Create(r.t.Context(), object))
}

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Key returns the key of one of the rig's objects.
func Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: Namespace, Name: name}
}

// named labels an object with its cluster, without which core would not see a Secret.
func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: Namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: ClusterName}}
}
