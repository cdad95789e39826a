package hostcheck

import (
	"encoding/json"
	"slices"
	"strings"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// settings has each value that is set, as JSON, under a path such as "evictionHard.memory.available".
type settings map[string]string

var defaultSettings = flatten(&kubeletDefaults)

func (c *checker) checkSettings(k kubelet, shared *kubeletconfig.KubeletConfiguration) {
	if k.settings.value == nil {
		c.found.unknown(k.node.Name, v1.CheckKubeletSettings, k.settings.whyNot)
		return
	}
	lost := slices.DeleteFunc(lostSettings(k.settings.value, shared, runtime(k.node.Runtime)), func(path string) bool {
		gate, is := strings.CutPrefix(path, "featureGates.")
		return is && c.refusesGate(gate, k.settings.value.FeatureGates[gate])
	})
	if len(lost) > 0 {
		c.edited(k.node.Name, remark{
			v1.CheckKubeletSettings, v1.ReasonKubeletEdited,
			"the kubelet differs from ConfigMap kube-system/kubelet-config in " + enumerate(lost),
			"put the settings into that ConfigMap or, for some nodes only, into a patch in spec.kubeadm.patchesDir; " +
				"waive this check if the ConfigMap's value is the newer one, or if the setting comes from a kubelet flag or a drop-in file, which survive",
		})
	}
}

// lostSettings names what a kubelet has from neither the ConfigMap nor its defaults. A setting that
// only the ConfigMap has is no loss: that is how a change reaches the nodes.
func lostSettings(running, shared *kubeletconfig.KubeletConfiguration, r runtime) (lost []string) {
	have, want := flatten(running), flatten(shared)
	for path, value := range have {
		field, _, _ := strings.Cut(path, ".")
		watched := want[path] != "" || defaultSettings[path] != "" || slices.Contains(unsetByDefault, field)
		explained := value == want[path] || value == defaultSettings[path] || derived(path, have, r)
		if watched && !explained && !slices.Contains(notCompared, field) {
			lost = append(lost, path)
		}
	}
	if shared.RotateCertificates && !running.RotateCertificates {
		lost = append(lost, "rotateCertificates")
	}
	return lost
}

// derived is true for a value that kubeadm or the kubelet works out on each node.
func derived(path string, have settings, r runtime) bool {
	switch path {
	case "resolvConf":
		return have[path] == `"/run/systemd/resolve/resolv.conf"`
	case "nodeStatusReportFrequency":
		return have[path] == have["nodeStatusUpdateFrequency"]
	case "serializeImagePulls":
		return have["maxParallelImagePulls"] != ""
	case "systemReserved.cpu":
		return have["reservedSystemCPUs"] != ""
	case "cgroupDriver":
		fromRuntime, _ := r.hasRuntimeConfig()
		return fromRuntime
	}
	return false
}

// flatten goes through the type, so that "5m" and "5m0s" come out the same.
func flatten(config *kubeletconfig.KubeletConfiguration) settings {
	flat := settings{}
	// What was decoded from JSON can be encoded again.
	text, _ := json.Marshal(config)
	flat.add("", text)
	return flat
}

func (s settings) add(path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) == nil {
		for name, field := range fields {
			s.add(strings.TrimPrefix(path+"."+name, "."), field)
		}
		return
	}
	// A duration that is not set is written all the same.
	if string(value) != `"0s"` {
		s[path] = string(value)
	}
}
