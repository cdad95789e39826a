package hostcheck

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
)

// limitRanged marks a mirror pod to which admission has added resources that the static pod does not have.
const limitRanged = "kubernetes.io/limit-ranger"

// requests are the only resources that kubeadm gives.
var requests = map[string]corev1.ResourceList{
	"kube-apiserver":          {corev1.ResourceCPU: resource.MustParse("250m")},
	"kube-controller-manager": {corev1.ResourceCPU: resource.MustParse("200m")},
	"kube-scheduler":          {corev1.ResourceCPU: resource.MustParse("100m")},
	"etcd":                    {corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi")},
}

// tuning names the settings of a component's container that differ from kubeadm's, and that only a patch can keep.
func (c component) tuning(pod corev1.Pod, container corev1.Container) (names []string) {
	own := corev1.ResourceRequirements{Requests: requests[c.name]}
	_, ranged := pod.Annotations[limitRanged]
	grace := pod.Spec.TerminationGracePeriodSeconds
	onlySeccomp := &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	for _, field := range []struct {
		name   string
		edited bool
	}{
		{"resources", !ranged && !equality.Semantic.DeepEqual(container.Resources, own)},
		{"livenessProbe", probeEdited(container.LivenessProbe, 10, 8)},
		{"readinessProbe", container.ReadinessProbe != nil && probeEdited(container.ReadinessProbe, 1, 3)},
		// Its failureThreshold follows a timeout of kubeadm's that the cluster does not store.
		{"startupProbe", container.StartupProbe == nil || probeEdited(container.StartupProbe, 10, container.StartupProbe.FailureThreshold)},
		{"securityContext", !c.rootless && (container.SecurityContext != nil || !equality.Semantic.DeepEqual(pod.Spec.SecurityContext, onlySeccomp))},
		{"lifecycle", container.Lifecycle != nil},
		{"terminationGracePeriodSeconds", grace != nil && *grace != corev1.DefaultTerminationGracePeriodSeconds},
		{"dnsConfig", pod.Spec.DNSConfig != nil},
	} {
		if field.edited {
			names = append(names, field.name)
		}
	}
	return names
}

func probeEdited(p *corev1.Probe, period, failures int32) bool {
	return p == nil || p.HTTPGet == nil || p.InitialDelaySeconds > period || p.TimeoutSeconds != 15 || p.PeriodSeconds != period || p.FailureThreshold != failures
}
