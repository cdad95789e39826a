package clusterapi

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Hook holds a Machine's deletion before Cluster API's own drain, so that ours comes first.
type Hook string

// Each cause has its own hook, so that neither lifts the other's.
const (
	CycleHook  Hook = clusterv1.PreDrainDeleteHookAnnotationPrefix + "/shturval-cycle"
	RepairHook Hook = clusterv1.PreDrainDeleteHookAnnotationPrefix + "/shturval-repair"
)

// Machine is one with its node and its owner, either of which may be nil.
type Machine struct {
	*clusterv1.Machine
	Node  *kubeadm.Node
	Owner *Owner
	// Set is the name of the object that controls it.
	Set string
	// Volumes has those of which it has the only copy, after ReadVolumes.
	Volumes []string
	// HealthCheck names the MachineHealthCheck that covers it, after ReadHealthChecks.
	HealthCheck string
}

// Deleting is true once the deletion cannot be undone.
func (m *Machine) Deleting() bool { return m.DeletionTimestamp != nil }

// Provisioned is true once the provider has created the machine in full.
func (m *Machine) Provisioned() bool {
	return ptr.Deref(m.Status.Initialization.InfrastructureProvisioned, false)
}

// Condition is zero if the Machine lacks it.
func (m *Machine) Condition(kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(m.Status.Conditions, kind), metav1.Condition{})
}

// Trouble says why a machine is not in service, or returns "".
func (m *Machine) Trouble() string {
	switch infrastructure, available := m.Condition(clusterv1.MachineInfrastructureReadyCondition), m.Condition(clusterv1.MachineAvailableCondition); {
	case m.Deleting():
		return Explained("machine "+m.Name+" is being deleted", m.Condition(clusterv1.MachineDeletingCondition))
	case !m.Provisioned():
		return Explained("machine "+m.Name+" is not provisioned", infrastructure)
	case m.Node == nil:
		return "machine " + m.Name + " has no node"
	case m.Node.Trouble() != "":
		return m.Node.Trouble()
	case available.Status != metav1.ConditionTrue:
		return Explained("machine "+m.Name+" is not available", available)
	}
	return ""
}

// Explained adds a condition's message to a text.
func Explained(text string, c metav1.Condition) string {
	if c.Message == "" {
		return text
	}
	return fmt.Sprintf("%s (%s)", text, oneLine(c.Message))
}

// AskedForRepair is true if a person has annotated the Machine. An annotation that
// every new machine gets from its template would ask for ever, and does not count.
func (m *Machine) AskedForRepair() bool {
	return kubeadm.AsksForRepair(m.Annotations) && (m.Owner == nil || !kubeadm.AsksForRepair(m.Owner.fields().annotations))
}

// Hooked reports whether a hook is on the Machine.
func (m *Machine) Hooked(hook Hook) bool { return metav1.HasAnnotation(m.ObjectMeta, string(hook)) }

// SetHook adds or removes a hook.
func (a *API) SetHook(ctx context.Context, m *Machine, hook Hook, on bool) error {
	return a.annotate(ctx, m, func(annotations map[string]string) {
		if delete(annotations, string(hook)); on {
			annotations[string(hook)] = v1.Name
		}
	})
}

// Removal says which of its own steps Cluster API leaves out of a deletion.
type Removal struct {
	// Drained skips its drain, which would wait for ever for what ours has left or forced.
	Drained bool
	// KeepVolumes skips the wait for volumes, which only a kubelet can let go of. They stay attached until the machine is off.
	KeepVolumes bool
}

// Remove deletes a Machine, and lifts our hooks. It is safe to repeat.
func (a *API) Remove(ctx context.Context, m *Machine, how Removal) error {
	err := a.annotate(ctx, m, func(annotations map[string]string) {
		delete(annotations, string(CycleHook))
		delete(annotations, string(RepairHook))
		if how.Drained {
			annotations[clusterv1.ExcludeNodeDrainingAnnotation] = "true"
		}
		if how.KeepVolumes {
			annotations[clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation] = "true"
		}
	})
	if err != nil || m.Deleting() {
		return err
	}
	if err := a.client.Delete(ctx, m.Machine, client.Preconditions{UID: &m.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete machine %s: %w", m.Name, err)
	}
	return nil
}

func (a *API) annotate(ctx context.Context, m *Machine, change func(map[string]string)) error {
	changed := m.DeepCopy()
	if changed.Annotations == nil {
		changed.Annotations = map[string]string{}
	}
	if change(changed.Annotations); maps.Equal(changed.Annotations, m.Annotations) {
		return nil
	}
	// An empty map would be sent as null, and take annotations with it that were added since.
	before := m.DeepCopy()
	for _, object := range []*clusterv1.Machine{before, changed} {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, "", "")
	}
	if err := a.client.Patch(ctx, changed, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotate machine %s: %w", m.Name, err)
	}
	return nil
}

// Announce records an event on a Machine, which may be gone.
func (a *API) Announce(ctx context.Context, name string, uid types.UID, kind, reason, message string) error {
	machine := corev1.ObjectReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine", Namespace: a.cluster.Namespace, Name: name, UID: uid}
	return a.client.Create(ctx, report.NewEvent(machine, kind, reason, message))
}
