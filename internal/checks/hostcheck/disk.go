package hostcheck

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/utils/ptr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// A worker gets new binaries. A control plane also gets images, a snapshot and kubeadm's copy of etcd's data.
const (
	workerGiB       = 1
	controlPlaneGiB = 4
)

// filesystem is one that the kubelet watches. On a host with one disk, both thresholds apply to that.
type filesystem struct {
	signal, holds string
	stats         *stats.FsStats
}

func (c *checker) checkDisk(k kubelet, shared *kubeletconfig.KubeletConfiguration) {
	if k.stats.value == nil {
		c.found.unknown(k.node.Name, v1.CheckDiskSpace, k.stats.whyNot)
		return
	}
	need := workerGiB
	if k.node.ControlPlane {
		need = controlPlaneGiB
	}
	thresholds := evictionThresholds(k.settings.value, shared)
	images := ptr.Deref(k.stats.value.Runtime, stats.RuntimeStats{}).ImageFs
	for _, fs := range []filesystem{{"nodefs.available", "the kubelet's data", k.stats.value.Fs}, {"imagefs.available", "container images", images}} {
		switch spare, known := fs.spare(thresholds[fs.signal]); {
		case !known:
			c.found.unknown(k.node.Name, v1.CheckDiskSpace, "the kubelet does not tell the space left for "+fs.holds)
		case spare < float64(need<<30):
			// The free space itself would change the message at every check.
			c.found.add(k.node.Name, remark{
				v1.CheckDiskSpace, v1.ReasonDiskSpaceLow,
				fmt.Sprintf("the filesystem of %s has less than %d GiB free above the eviction threshold %s", fs.holds, need, fs.signal),
				`enlarge it or free space, such as with "crictl rmi --prune" or by removing old backups from /etc/kubernetes/tmp`,
			})
			return
		}
	}
}

// evictionThresholds prefers those in force to those that the upgrade will write.
func evictionThresholds(running, shared *kubeletconfig.KubeletConfiguration) map[string]string {
	switch {
	case running != nil:
		return running.EvictionHard
	case shared != nil && shared.EvictionHard != nil:
		return shared.EvictionHard
	}
	return kubeletDefaults.EvictionHard
}

// spare is the free bytes above a threshold such as "10%" or "2Gi".
func (f filesystem) spare(threshold string) (bytes float64, known bool) {
	if f.stats == nil || f.stats.AvailableBytes == nil || f.stats.CapacityBytes == nil {
		return 0, false
	}
	free := float64(*f.stats.AvailableBytes)
	// The kubelet takes "100%" to turn a threshold off.
	if threshold == "" || threshold == "100%" {
		return free, true
	}
	if number, ok := strings.CutSuffix(threshold, "%"); ok {
		percent, err := strconv.ParseFloat(number, 64)
		return free - float64(*f.stats.CapacityBytes)*percent/100, err == nil
	}
	quantity, err := resource.ParseQuantity(threshold)
	return free - quantity.AsApproximateFloat64(), err == nil
}
