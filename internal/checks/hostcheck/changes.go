package hostcheck

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// The minor versions in which a setting that stays as it is gets another effect.
const (
	noFlexVolumeMinor    = 36
	unlimitedEventsMinor = 37
	seLinuxMountMinor    = 37
)

// brings is true if the route takes a kubelet from below this minor version to it.
func (c *checker) brings(minor uint, nodes ...kubeadm.Node) bool {
	return c.reaches(minor) && slices.ContainsFunc(nodes, func(n kubeadm.Node) bool { return n.Kubelet != nil && n.Kubelet.Minor() < minor })
}

func (c *checker) noteUnlimitedEvents(k kubelet, shared *kubeletconfig.KubeletConfiguration) {
	isZero := func(config *kubeletconfig.KubeletConfiguration) bool {
		return config != nil && ptr.Deref(config.EventRecordQPS, 1) == 0
	}
	if c.brings(unlimitedEventsMinor, k.node) && (isZero(k.settings.value) || isZero(shared)) {
		c.found.note(k.node.Name, remark{
			check: v1.CheckRemovedSettings, reason: v1.ReasonBehaviorChanges,
			message: "from Kubernetes 1.37 on, the kubelet's eventRecordQPS of 0 means no limit; set it to 50 to keep one",
		})
	}
}

func (c *checker) noteSELinuxMount(ctx context.Context) {
	if !c.brings(seLinuxMountMinor, c.Nodes...) {
		return
	}
	drivers, err := c.Client.StorageV1().CSIDrivers().List(ctx, metav1.ListOptions{})
	if err != nil {
		c.found.general.Unread("CSIDrivers", err, v1.CheckRemovedSettings)
		return
	}
	for _, driver := range drivers.Items {
		if ptr.Deref(driver.Spec.SELinuxMount, false) {
			c.found.general.Note(v1.CheckRemovedSettings, v1.ReasonBehaviorChanges, "CSIDriver "+driver.Name,
				"from Kubernetes 1.37 on, pods with different SELinux labels cannot share one of its volumes on a host with SELinux, "+
					"unless they set seLinuxChangePolicy to Recursive")
		}
	}
}

// checkFlexVolumes goes by the volumes, as every controller manager has had the mount, and hardly any has used it.
func (c *checker) checkFlexVolumes(ctx context.Context, config *clusterConfig) {
	dir := config.flexVolumeDir()
	if !c.brings(noFlexVolumeMinor, c.Nodes...) || slices.ContainsFunc(config.ControllerManager.Volumes, func(m mount) bool { return m.clean().MountPath == dir }) {
		return
	}
	volumes, err := c.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		c.found.general.Unread("PersistentVolumes", err, v1.CheckStaticPods)
		return
	}
	var names []string
	for _, volume := range slices.DeleteFunc(volumes.Items, func(v corev1.PersistentVolume) bool { return v.Spec.FlexVolume == nil }) {
		names = append(names, volume.Name)
	}
	if len(names) > 0 {
		c.found.general.Add(v1.CheckStaticPods, v1.ReasonFlexVolumeDropped, "PersistentVolumes "+report.Names(names),
			"they are FlexVolumes, and from 1.36 on kubeadm no longer mounts their drivers into the controller manager",
			"add "+dir+" to controllerManager.extraVolumes in "+kubeadmConfig+"; or waive this check if their drivers do not attach")
	}
}
