package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const (
	finalizer = "infrastructure.cluster.x-k8s.io/stub-machine"
	// bootstrapSecret need not exist, as only a provider would read it.
	bootstrapSecret = "bootstrap-data"
)

// provider stands in for an infrastructure provider, and for the kubeadm bootstrap provider.
type provider struct {
	client client.WithWatch
	nodes  *kubelet.Nodes
	// deletedAt is more exact than a deletionTimestamp, which has whole seconds.
	deletedAt map[types.UID]time.Time

	// unsettled has the names of the StubMachines that may need a step.
	unsettled sync.Map

	mu        sync.Mutex
	teardown  time.Duration
	holds     int
	joinHolds int
	faults    map[string]TemplateSpec
	// zones has each pool's next zone first.
	zones map[string][]string
}

func newProvider(c client.WithWatch, nodes *kubelet.Nodes) *provider {
	return &provider{client: c, nodes: nodes, deletedAt: map[types.UID]time.Time{}, faults: map[string]TemplateSpec{}, zones: map[string][]string{}}
}

// watch begins with all that exist, and so misses nothing that happens while the API server is away.
func (p *provider) watch(ctx context.Context) error {
	changes, err := p.client.Watch(ctx, &StubMachineList{}, client.InNamespace(Namespace))
	if err != nil {
		return err
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		if stub, ok := event.Object.(*StubMachine); ok {
			p.unsettled.Store(stub.Name, true)
		}
	}
	return nil
}

func (p *provider) reconcile(ctx context.Context) (all error) {
	var names []string
	for name := range p.unsettled.Range {
		names = append(names, name.(string))
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		p.unsettled.Delete(name)
		stub := &StubMachine{}
		err := p.client.Get(ctx, Key(name), stub)
		if apierrors.IsNotFound(err) || err == nil && stub.settled() {
			continue
		}
		if p.unsettled.Store(name, true); err == nil {
			err = p.advance(ctx, stub)
		}
		all = errors.Join(all, client.IgnoreNotFound(err))
	}
	return all
}

func (m *StubMachine) settled() bool {
	return m.DeletionTimestamp == nil && slices.Contains(m.Finalizers, finalizer) && (m.Status.Joined || m.Spec.NeverJoins || m.Spec.ProvisionError != "")
}

func (p *provider) advance(ctx context.Context, stub *StubMachine) error {
	created := slices.Contains(stub.Finalizers, finalizer)
	switch {
	case stub.DeletionTimestamp != nil:
		return p.tearDown(ctx, stub)
	case stub.settled():
		return nil
	case !slices.ContainsFunc(stub.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "Machine" }):
		return nil
	}
	var machine clusterv1.Machine
	if err := p.client.Get(ctx, Key(stub.Name), &machine); err != nil || machine.DeletionTimestamp != nil {
		return err
	}
	if !created {
		if err := p.provision(ctx, stub, &machine); err != nil {
			return err
		}
		return p.advance(ctx, stub)
	}
	held := false
	if p.set(func(p *provider) { held = p.joinHolds > 0 }); held {
		return nil
	}
	return p.join(ctx, stub, &machine)
}

func (p *provider) provision(ctx context.Context, stub *StubMachine, machine *clusterv1.Machine) error {
	if err := p.bootstrap(ctx, machine); err != nil {
		return err
	}
	return p.patch(ctx, stub, func() {
		stub.Finalizers = append(stub.Finalizers, finalizer)
		p.place(stub, poolOf(machine))
		if stub.Spec.ProvisionError != "" {
			stub.setReady(false, "ProvisioningFailed", stub.Spec.ProvisionError)
			return
		}
		stub.setProvisioned()
	})
}

func (p *provider) bootstrap(ctx context.Context, machine *clusterv1.Machine) error {
	if !machine.Spec.Bootstrap.ConfigRef.IsDefined() {
		return nil
	}
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: named(machine.Spec.Bootstrap.ConfigRef.Name)}
	patch := client.MergeFrom(config.DeepCopy())
	config.Status.DataSecretName, config.Status.Initialization.DataSecretCreated = bootstrapSecret, new(true)
	return p.client.Status().Patch(ctx, config, patch)
}

// place gives a new machine its pool's fault and next zone.
func (p *provider) place(stub *StubMachine, pool string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stub.Spec.TemplateSpec = cmp.Or(p.faults[pool], stub.Spec.TemplateSpec)
	if zones := p.zones[pool]; len(zones) > 0 {
		stub.Spec.Zone, p.zones[pool] = zones[0], slices.Concat(zones[1:], zones[:1])
	}
}

func (p *provider) join(ctx context.Context, stub *StubMachine, machine *clusterv1.Machine) error {
	node := kubelet.NodeSpec{
		Name:       stub.Name,
		Version:    strings.TrimPrefix(cmp.Or(stub.Spec.KubeletVersion, machine.Spec.Version), "v"),
		ProviderID: stub.Spec.ProviderID,
		Labels:     map[string]string{},
	}
	if _, node.ControlPlane = machine.Labels[clusterv1.MachineControlPlaneLabel]; !node.ControlPlane {
		node.Labels[PoolLabel] = poolOf(machine)
	}
	if stub.Spec.Zone != "" {
		node.Labels[corev1.LabelTopologyZone] = stub.Spec.Zone
	}
	if err := p.nodes.Join(ctx, node); err != nil {
		return err
	}
	return p.patch(ctx, stub, func() { stub.Status.Joined = true })
}

// tearDown leaves the Node for core to delete.
func (p *provider) tearDown(ctx context.Context, stub *StubMachine) error {
	if _, seen := p.deletedAt[stub.UID]; !seen {
		p.deletedAt[stub.UID] = time.Now()
	}
	p.mu.Lock()
	busy := p.holds > 0 || time.Since(p.deletedAt[stub.UID]) < p.teardown
	p.mu.Unlock()
	if busy {
		return nil
	}
	p.nodes.SwitchOff(stub.Name)
	return p.patch(ctx, stub, func() {
		stub.Finalizers = slices.DeleteFunc(stub.Finalizers, func(f string) bool { return f == finalizer })
	})
}

func (p *provider) patch(ctx context.Context, stub *StubMachine, change func()) error {
	patch := client.MergeFrom(stub.clone())
	change()
	return p.client.Patch(ctx, stub, patch)
}

func (m *StubMachine) setProvisioned() {
	m.Spec.ProviderID, m.Status.Initialization.Provisioned = "stub://"+m.Name, true
	m.setReady(true, "Running", "")
}

func (m *StubMachine) setReady(ready bool, reason, message string) {
	meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
		Type: clusterv1.ReadyCondition, Status: conditionStatus(ready), Reason: reason, Message: message,
	})
}

func conditionStatus(value bool) metav1.ConditionStatus {
	if value {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

func poolOf(machine *clusterv1.Machine) string {
	return cmp.Or(machine.Labels[clusterv1.MachineDeploymentNameLabel], machine.Labels[clusterv1.MachineControlPlaneNameLabel])
}
