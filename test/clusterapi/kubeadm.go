package clusterapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const kubeadmControlPlaneKind = "KubeadmControlPlane"

// kubeadmController stands in for the controller of KubeadmControlPlanes.
type kubeadmController struct {
	client client.Client
	nodes  *kubelet.Nodes
	// propagated is the metadata that each Machine last got from the machineTemplate.
	propagated map[string]clusterv1.ObjectMeta
}

func (r *Rig) startKubeadmControlPlane() {
	r.t.Helper()
	nodes, err := r.sandbox.Client.CoreV1().Nodes().List(r.t.Context(), metav1.ListOptions{LabelSelector: kubelet.ControlPlaneRole})
	r.must(err)
	r.AddTemplate(ControlPlaneTemplate, TemplateSpec{})
	plane := &controlplanev1.KubeadmControlPlane{ObjectMeta: named(ControlPlaneName)}
	plane.Spec.Version, plane.Spec.Replicas = r.version(), new(int32(len(nodes.Items)))
	plane.Spec.MachineTemplate.Spec.InfrastructureRef = TemplateRef(ControlPlaneTemplate)
	r.create(plane)
	r.createCluster(kubeadmControlPlaneKind)
	for _, node := range nodes.Items {
		r.adopt(plane, node.Name)
	}
	k := &kubeadmController{client: r.Client, nodes: r.sandbox.Nodes, propagated: map[string]clusterv1.ObjectMeta{}}
	r.keepRunning("control plane", 3*pollInterval, k.reconcile)
	r.AwaitMachines(ControlPlaneName, len(nodes.Items))
}

func (r *Rig) adopt(plane *controlplanev1.KubeadmControlPlane, node string) {
	r.t.Helper()
	stub, machine := controlPlaneMachine(plane, node)
	stub.setProvisioned()
	stub.Finalizers, stub.Status.Joined = []string{finalizer}, true
	patch := fmt.Appendf(nil, `{"spec": {"providerID": %q}}`, stub.Spec.ProviderID)
	_, err := r.sandbox.Client.CoreV1().Nodes().Patch(r.t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"})
	r.must(err)
	r.create(stub)
	r.create(machine)
}

func (k *kubeadmController) reconcile(ctx context.Context) error {
	state, err := k.observe(ctx)
	if err != nil {
		return err
	}
	if _, paused := state.plane.Annotations[clusterv1.PausedAnnotation]; paused {
		return nil
	}
	if err := errors.Join(k.syncMachines(ctx, state), k.report(ctx, state)); err != nil {
		return err
	}
	add, remove := state.nextStep()
	switch {
	case add:
		return k.addMachine(ctx, state.plane)
	case remove != nil:
		return k.client.Delete(ctx, remove)
	}
	return nil
}

func (k *kubeadmController) observe(ctx context.Context) (state kubeadmState, err error) {
	state = kubeadmState{plane: &controlplanev1.KubeadmControlPlane{}, templates: map[string]string{}, now: metav1.Now()}
	if err := k.client.Get(ctx, Key(ControlPlaneName), state.plane); err != nil {
		return state, err
	}
	if state.machines, err = listMachines(ctx, k.client, ControlPlaneName); err != nil {
		return state, err
	}
	var stubs StubMachineList
	err = k.client.List(ctx, &stubs, client.InNamespace(Namespace), client.HasLabels{clusterv1.MachineControlPlaneLabel})
	for _, stub := range stubs.Items {
		state.templates[stub.Name] = stub.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
	}
	return state, err
}

func (k *kubeadmController) addMachine(ctx context.Context, plane *controlplanev1.KubeadmControlPlane) error {
	var template StubMachineTemplate
	if err := k.client.Get(ctx, Key(plane.Spec.MachineTemplate.Spec.InfrastructureRef.Name), &template); err != nil {
		return err
	}
	if err := k.upgradeCluster(ctx, plane.Spec.Version); err != nil {
		return err
	}
	stub, machine := controlPlaneMachine(plane, ControlPlaneName+"-"+rand.String(5))
	stub.Spec.TemplateSpec = template.Spec.Template.Spec
	if err := k.client.Create(ctx, stub); err != nil {
		return err
	}
	k.propagate(plane, machine)
	return k.client.Create(ctx, machine)
}

// upgradeCluster never goes down, as an update in place may have passed the KubeadmControlPlane.
func (k *kubeadmController) upgradeCluster(ctx context.Context, version string) error {
	configured, err := k.nodes.ConfiguredVersion(ctx)
	if err != nil {
		return err
	}
	wanted, err := semver.NewVersion(version)
	if err != nil || !wanted.GreaterThan(semver.MustParse(configured)) {
		return err
	}
	return k.nodes.UpgradeCluster(ctx, wanted.String())
}

func controlPlaneMachine(plane *controlplanev1.KubeadmControlPlane, name string) (*StubMachine, *clusterv1.Machine) {
	metadata := named(name)
	metadata.Labels[clusterv1.MachineControlPlaneLabel], metadata.Labels[clusterv1.MachineControlPlaneNameLabel] = "", plane.Name
	stub := &StubMachine{ObjectMeta: *metadata.DeepCopy()}
	stub.Annotations = map[string]string{
		clusterv1.TemplateClonedFromNameAnnotation:      plane.Spec.MachineTemplate.Spec.InfrastructureRef.Name,
		clusterv1.TemplateClonedFromGroupKindAnnotation: StubMachineTemplateKind + "." + infrastructureVersion.Group,
	}
	metadata.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(plane, controlPlaneVersion.WithKind(kubeadmControlPlaneKind))}
	infrastructure := clusterv1.ContractVersionedObjectReference{APIGroup: infrastructureVersion.Group, Kind: stubMachineKind, Name: name}
	return stub, &clusterv1.Machine{ObjectMeta: metadata, Spec: machineSpec(plane.Spec.Version, infrastructure)}
}
