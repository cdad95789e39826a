package hostcheck

import (
	"bytes"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	// cgroupV2Minor is the first minor version in which failCgroupV1 defaults to true.
	cgroupV2Minor = 35
	cgroupMetric  = "kubelet_cgroup_version"
)

func (c *checker) refusesCgroupV1(shared *kubeletconfig.KubeletConfiguration) bool {
	return ptr.Deref(shared.FailCgroupV1, c.reaches(cgroupV2Minor))
}

// kubeadmRefusesCgroupV1 holds whatever failCgroupV1 says, and on workers too.
func (c *checker) kubeadmRefusesCgroupV1() bool {
	return c.reaches(cgroupV2Minor) && !slices.ContainsFunc(c.IgnorePreflightErrors, func(check string) bool {
		return strings.EqualFold(check, "SystemVerification") || strings.EqualFold(check, "all")
	})
}

func (c *checker) checkCgroups(k kubelet, shared *kubeletconfig.KubeletConfiguration) {
	var refusers, remedies []string
	// Whether a file of the node's own sets failCgroupV1 shows only when the new kubelet is tried.
	if c.refusesCgroupV1(shared) && !k.hasOwnConfig() {
		refusers, remedies = append(refusers, "kubelet"), append(remedies, "turn failCgroupV1 off in ConfigMap kube-system/kubelet-config")
	}
	if c.kubeadmRefusesCgroupV1() {
		refusers, remedies = append(refusers, "kubeadm"), append(remedies, "add SystemVerification to spec.kubeadm.ignorePreflightErrors")
	}
	switch {
	case refusers == nil:
	case k.cgroups.value == nil:
		c.found.unknown(k.node.Name, v1.CheckCgroups, k.cgroups.whyNot)
	case *k.cgroups.value == 1:
		c.found.add(k.node.Name, remark{
			v1.CheckCgroups, v1.ReasonCgroupV1,
			"the host has cgroup v1, which stops the new " + strings.Join(refusers, " and "),
			"boot the host with systemd.unified_cgroup_hierarchy=1; or " + strings.Join(remedies, " and "),
		})
	}
}

// parseCgroupVersion parses only the one metric, of the thousands of lines that a kubelet gives.
func parseCgroupVersion(body []byte) *int {
	for line := range bytes.Lines(body) {
		if !bytes.HasPrefix(line, []byte(cgroupMetric)) {
			continue
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(bytes.NewReader(line))
		if samples := families[cgroupMetric].GetMetric(); err == nil && len(samples) == 1 {
			if version := int(samples[0].GetUntyped().GetValue()); version > 0 {
				return &version
			}
		}
	}
	return nil
}
