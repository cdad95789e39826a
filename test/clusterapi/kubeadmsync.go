package clusterapi

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// syncMachines writes what the real controller changes in place, which leaves out Machines that are being deleted.
func (k *kubeadmController) syncMachines(ctx context.Context, s kubeadmState) (err error) {
	for _, machine := range s.machines {
		if !deleting(machine) {
			err = errors.Join(err, k.syncMetadata(ctx, s.plane, &machine), k.syncUpToDate(ctx, &machine, !s.outdated(machine)))
		}
	}
	return err
}

func (k *kubeadmController) syncMetadata(ctx context.Context, plane *controlplanev1.KubeadmControlPlane, machine *clusterv1.Machine) error {
	changed, before := machine.DeepCopy(), k.propagated[machine.Name]
	if k.propagate(plane, changed); equality.Semantic.DeepEqual(changed.ObjectMeta, machine.ObjectMeta) {
		return nil
	}
	err := k.client.Patch(ctx, changed, client.MergeFromWithOptions(machine, client.MergeFromWithOptimisticLock{}))
	if err != nil {
		k.propagated[machine.Name] = before
		return err
	}
	*machine = *changed
	return nil
}

// propagate keeps the labels and annotations that others have set on the Machine.
func (k *kubeadmController) propagate(plane *controlplanev1.KubeadmControlPlane, machine *clusterv1.Machine) {
	before, now := k.propagated[machine.Name], plane.Spec.MachineTemplate.ObjectMeta
	machine.Labels = replaceEntries(machine.Labels, before.Labels, now.Labels)
	machine.Annotations = replaceEntries(machine.Annotations, before.Annotations, now.Annotations)
	k.propagated[machine.Name] = now
}

func replaceEntries(all, before, now map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, all)
	for key := range before {
		delete(result, key)
	}
	maps.Copy(result, now)
	return result
}

func (k *kubeadmController) syncUpToDate(ctx context.Context, machine *clusterv1.Machine, upToDate bool) error {
	changed := machine.DeepCopy()
	if !setCondition(&changed.Status.Conditions, clusterv1.MachineUpToDateCondition, upToDate, machine.Generation) {
		return nil
	}
	return k.client.Status().Update(ctx, changed)
}

func (k *kubeadmController) report(ctx context.Context, s kubeadmState) error {
	changed := s.plane.DeepCopy()
	status, total := &changed.Status, int32(len(s.machines))
	available, upToDate := total-count(s.machines, unavailable), total-count(s.machines, s.outdated)
	status.ObservedGeneration, status.Initialization.ControlPlaneInitialized = changed.Generation, new(true)
	status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UpToDateReplicas = &total, &available, &available, &upToDate
	if status.Versions = versionsOf(s.machines); total > 0 {
		status.Version = status.Versions[0].Version //nolint:staticcheck // The real controller still writes it.
	}
	setCondition(&status.Conditions, controlplanev1.KubeadmControlPlaneInitializedCondition, true, changed.Generation)
	setCondition(&status.Conditions, clusterv1.AvailableCondition, 2*available > total, changed.Generation)
	setCondition(&status.Conditions, clusterv1.RollingOutCondition, upToDate < total, changed.Generation)
	if equality.Semantic.DeepEqual(changed.Status, s.plane.Status) {
		return nil
	}
	return k.client.Status().Update(ctx, changed)
}

// versionsOf has the lowest version first.
func versionsOf(machines []clusterv1.Machine) (versions []clusterv1.StatusVersion) {
	replicas := map[string]int32{}
	for _, m := range machines {
		replicas[m.Spec.Version]++
	}
	for version, n := range replicas {
		versions = append(versions, clusterv1.StatusVersion{Version: version, Replicas: n})
	}
	slices.SortFunc(versions, func(a, b clusterv1.StatusVersion) int {
		return semver.MustParse(a.Version).Compare(semver.MustParse(b.Version))
	})
	return versions
}

func count(machines []clusterv1.Machine, matches func(clusterv1.Machine) bool) (n int32) {
	for _, m := range machines {
		if matches(m) {
			n++
		}
	}
	return n
}

// setCondition gives the reasons that Cluster API does, such as UpToDate and NotUpToDate.
func setCondition(conditions *[]metav1.Condition, kind string, value bool, generation int64) (changed bool) {
	reason := kind
	if !value {
		reason = "Not" + kind
	}
	return meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: conditionStatus(value), Reason: reason, ObservedGeneration: generation})
}
