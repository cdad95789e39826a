package clusterapi

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// kubeadmState is a KubeadmControlPlane with its Machines, oldest first.
type kubeadmState struct {
	plane    *controlplanev1.KubeadmControlPlane
	machines []clusterv1.Machine
	// templates has the name of the template of each Machine.
	templates map[string]string
	now       metav1.Time
}

// nextStep changes one Machine at a time, and adds before it removes.
func (s kubeadmState) nextStep() (add bool, remove *clusterv1.Machine) {
	surplus := len(s.machines) - int(*s.plane.Spec.Replicas)
	oldest := slices.IndexFunc(s.machines, s.outdated)
	switch {
	case slices.ContainsFunc(s.machines, deleting):
		return false, nil
	case surplus < 0:
		return true, nil
	case slices.ContainsFunc(s.machines, func(m clusterv1.Machine) bool { return unavailable(m) && !s.outdated(m) }):
		return false, nil
	case surplus > 0:
		return false, &s.machines[max(oldest, 0)]
	}
	return oldest >= 0, nil
}

func (s kubeadmState) outdated(m clusterv1.Machine) bool {
	spec := s.plane.Spec
	// The StubMachine goes before its Machine does.
	template, known := s.templates[m.Name]
	return m.Spec.Version != spec.Version ||
		known && template != spec.MachineTemplate.Spec.InfrastructureRef.Name ||
		m.CreationTimestamp.Before(&spec.Rollout.After) && spec.Rollout.After.Before(&s.now)
}
