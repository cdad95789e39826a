package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func (p *pass) forced() bool { return p.Force && p.Now.Sub(p.Started) >= p.Timeout }

// spared says why force stops short of a pod, with the remedy, or returns "". Such a pod is evicted like any other.
func (p *pass) spared(pod *corev1.Pod) string {
	switch {
	// A storage system's PDB may be all that guards the last copy on the host's disk.
	case p.SpareHostData && !p.volumesMayGo && writesToHost(pod):
		return "it is not forced, as it writes to the host; if that data may go, annotate the node with " + v1.AllowVolumeLossAnnotation + "=true"
	case p.SpareServing && p.serves(pod):
		return "it is not forced, as it still serves; delete it, or set autoRepair.forceDrainAfter"
	}
	return ""
}

func writesToHost(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return !m.ReadOnly && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name && v.HostPath != nil })
		})
	})
}
