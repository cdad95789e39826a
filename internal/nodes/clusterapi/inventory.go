package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// Objects is what the management cluster holds for one Cluster.
type Objects struct {
	Cluster *clusterv1.Cluster
	// ControlPlane has the fields that every provider's control plane shares with kubeadm's. It is nil if there is none.
	ControlPlane *controlplanev1.KubeadmControlPlane
	Deployments  []clusterv1.MachineDeployment
	Sets         []clusterv1.MachineSet
	Machines     []clusterv1.Machine
}

// Inventory is a cluster's machines at one moment, each with its node and its owner. It reads no client and no clock.
// Without Cluster API, it has only nodes.
type Inventory struct {
	Nodes []kubeadm.Node
	// Machines is sorted oldest first.
	Machines []*Machine
	Owners   []*Owner

	cluster      *clusterv1.Cluster
	controlPlane *controlplanev1.KubeadmControlPlane
	byNode       map[string]*Machine
}

// Observe reads the machines of the given nodes' cluster.
func (a *API) Observe(ctx context.Context, nodes []kubeadm.Node) (*Inventory, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	cluster, err := a.readCluster(ctx)
	if err != nil {
		return nil, err
	}
	controlPlane, err := a.readControlPlane(ctx, cluster.Spec.ControlPlaneRef)
	if err != nil {
		return nil, err
	}
	var (
		deployments clusterv1.MachineDeploymentList
		sets        clusterv1.MachineSetList
		machines    clusterv1.MachineList
	)
	// The sets are read after the machines, so that each machine's is known.
	for _, list := range []client.ObjectList{&deployments, &machines, &sets} {
		if err := a.lists.List(ctx, list, client.InNamespace(a.cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: a.cluster.Name}); err != nil {
			return nil, fmt.Errorf("list the machines of Cluster %s: %w", a.cluster, err)
		}
	}
	return NewInventory(Objects{cluster, controlPlane, deployments.Items, sets.Items, machines.Items}, nodes), nil
}

// NewInventory ties objects and nodes together.
func NewInventory(o Objects, nodes []kubeadm.Node) *Inventory {
	f := &Inventory{Nodes: nodes, cluster: o.Cluster, controlPlane: o.ControlPlane, byNode: map[string]*Machine{}}
	owners := f.addOwners(o)
	byProvider := map[string][]*kubeadm.Node{}
	for i := range nodes {
		byProvider[nodes[i].ProviderID] = append(byProvider[nodes[i].ProviderID], &nodes[i])
	}
	delete(byProvider, "")
	slices.SortFunc(o.Machines, func(a, b clusterv1.Machine) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range o.Machines {
		m := &Machine{Machine: &o.Machines[i]}
		for _, n := range byProvider[m.Spec.ProviderID] {
			if !m.Status.NodeRef.IsDefined() || m.Status.NodeRef.Name == n.Name {
				m.Node, f.byNode[n.Name] = n, m
			}
		}
		if ref := metav1.GetControllerOfNoCopy(m); ref != nil && owners[ref.UID] != nil {
			m.Owner, m.Set = owners[ref.UID], ref.Name
			m.Owner.Machines = append(m.Owner.Machines, m)
		}
		f.Machines = append(f.Machines, m)
	}
	return f
}

// addOwners returns them by the UID that their Machines refer to.
func (f *Inventory) addOwners(o Objects) map[types.UID]*Owner {
	owners := map[types.UID]*Owner{}
	if cp := o.ControlPlane; cp != nil && o.Cluster.Spec.ControlPlaneRef.Kind == KindControlPlane {
		owners[cp.UID] = &Owner{ControlPlane: cp}
		f.Owners = append(f.Owners, owners[cp.UID])
	}
	slices.SortFunc(o.Deployments, func(a, b clusterv1.MachineDeployment) int { return cmp.Compare(a.Name, b.Name) })
	for i := range o.Deployments {
		owners[o.Deployments[i].UID] = &Owner{Deployment: &o.Deployments[i]}
		f.Owners = append(f.Owners, owners[o.Deployments[i].UID])
	}
	for i := range o.Sets {
		if ref := metav1.GetControllerOfNoCopy(&o.Sets[i]); ref != nil && owners[ref.UID] != nil {
			owner := owners[ref.UID]
			owner.Sets, owners[o.Sets[i].UID] = append(owner.Sets, &o.Sets[i]), owner
		}
	}
	return owners
}

// MachineOf returns a node's machine, or nil.
func (f *Inventory) MachineOf(node string) *Machine { return f.byNode[node] }

// Machine finds a machine, or returns nil.
func (f *Inventory) Machine(uid types.UID) *Machine {
	if i := slices.IndexFunc(f.Machines, func(m *Machine) bool { return m.UID == uid }); i >= 0 {
		return f.Machines[i]
	}
	return nil
}

// Owner finds one by what its String returns, or returns nil.
func (f *Inventory) Owner(name string) *Owner {
	if i := slices.IndexFunc(f.Owners, func(o *Owner) bool { return o.String() == name }); i >= 0 {
		return f.Owners[i]
	}
	return nil
}

// Paused is true while Cluster API leaves the whole cluster alone, as when its objects are being moved.
func (f *Inventory) Paused() bool { return f.cluster != nil && ptr.Deref(f.cluster.Spec.Paused, false) }

// ClusterClass names the class whose topology governs the cluster, or returns "".
func (f *Inventory) ClusterClass() string {
	if f.cluster == nil {
		return ""
	}
	return f.cluster.Spec.Topology.ClassRef.Name
}

// UnderControlPlane tells from a node alone whether a KubeadmControlPlane owns its machine.
func UnderControlPlane(n kubeadm.Node) bool {
	return n.ControlPlane && n.Annotations[clusterv1.OwnerKindAnnotation] == KindControlPlane
}
