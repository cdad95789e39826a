package kubeadm

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// Below reports whether a is an older version than b. It is false if either is no version.
func Below(a, b string) bool {
	older, newer := parseVersion(a), parseVersion(b)
	return older != nil && newer != nil && older.LessThan(newer)
}

// Behind reports whether the node's kubelet is known to be older than a version.
func (n Node) Behind(version string) bool { return Below(show(n.Kubelet), version) }

// Ahead reports whether the node's kubelet is known to be newer than a version.
func (n Node) Ahead(version string) bool { return Below(version, show(n.Kubelet)) }

// AskedForRepair is true if a person has annotated the node.
func (n Node) AskedForRepair() bool { return AsksForRepair(n.Annotations) }

// AsksForRepair reads the annotations of a Node or a Machine.
func AsksForRepair(annotations map[string]string) bool {
	asked, _ := strconv.ParseBool(annotations[v1.RepairAnnotation])
	return asked
}

// AllowsVolumeLoss reads the annotations of a Node or a Machine.
func AllowsVolumeLoss(annotations map[string]string) bool {
	allowed, _ := strconv.ParseBool(annotations[v1.AllowVolumeLossAnnotation])
	return allowed
}

// noteTaints guards against a kubelet whose clock is behind, and which would date its trouble too early.
func (n *Node) noteTaints(taints []corev1.Taint) {
	for _, taint := range taints {
		switch {
		case taint.TimeAdded == nil:
		case taint.Key == corev1.TaintNodeNotReady && taint.Effect == corev1.TaintEffectNoSchedule:
			n.Tainted = taint.TimeAdded.Time
		case taint.Key == corev1.TaintNodeDiskPressure && !n.DiskPressure.IsZero() && taint.TimeAdded.After(n.DiskPressure):
			n.DiskPressure = taint.TimeAdded.Time
		}
	}
}
