package hostcheck

import (
	"testing"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"
)

func TestLostSettings(t *testing.T) {
	for _, tt := range []struct{ name, running, shared, want string }{
		{"a tuned default", "{maxPods: 250, failSwapOn: false}", "{}", "failSwapOn, maxPods"},
		{"an added field", "{kubeReserved: {cpu: 1}, featureGates: {A: false}}", "{}", "featureGates.A, kubeReserved.cpu"},
		{"a nested field", "{authentication: {anonymous: {enabled: true}}}", "{}", "authentication.anonymous.enabled"},
		{"any field of the ConfigMap", "{healthzPort: 1}", "{healthzPort: 2}", "healthzPort"},
		{"rotation turned off", "{}", "{rotateCertificates: true}", "rotateCertificates"},
		{"another spelling", "{shutdownGracePeriod: 1m30s}", "{shutdownGracePeriod: 90s}", ""},
		{"a change on its way to the node", "{maxPods: 110}", "{maxPods: 250, kubeReserved: {cpu: 1}}", ""},
		{"a default that is not in the table", "{syncFrequency: 1m}", "{syncFrequency: 0s}", ""},
		{"systemd-resolved", "{resolvConf: /run/systemd/resolve/resolv.conf}", "{}", ""},
		{"another resolver", "{resolvConf: /etc/other.conf}", "{}", "resolvConf"},
		{"the node's own socket", "{containerRuntimeEndpoint: a}", "{containerRuntimeEndpoint: b}", ""},
		{"derived defaults", "{maxParallelImagePulls: 3, serializeImagePulls: false, nodeStatusUpdateFrequency: 4s, nodeStatusReportFrequency: 4s}",
			"{maxParallelImagePulls: 3, nodeStatusUpdateFrequency: 4s}", ""},
		{"reserved CPUs", "{reservedSystemCPUs: 0-1, systemReserved: {cpu: 2}}", "{reservedSystemCPUs: 0-1}", ""},
	} {
		if got := enumerate(lostSettings(settingsOf(t, tt.running), settingsOf(t, tt.shared), "")); got != tt.want {
			t.Errorf("%s: lost %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestTheCgroupDriverCountsUnlessTheRuntimeSetsIt(t *testing.T) {
	for r, want := range map[runtime]string{
		"containerd://1.7.27-k3s1": "cgroupDriver", "containerd://2.0.0": "", "cri-o://1.27.8": "cgroupDriver", "cri-o://1.33.1": "", "": "cgroupDriver",
	} {
		if got := enumerate(lostSettings(settingsOf(t, "cgroupDriver: cgroupfs"), settingsOf(t, "cgroupDriver: systemd"), r)); got != want {
			t.Errorf("%q: lost %q, want %q", r, got, want)
		}
	}
}

func settingsOf(t *testing.T, text string) *kubeletconfig.KubeletConfiguration {
	config := &kubeletconfig.KubeletConfiguration{}
	check(t, yaml.Unmarshal([]byte(text), config))
	return config
}
