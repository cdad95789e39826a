package removedsetting

import (
	"slices"
	"strings"
)

// removedFlags has the minor version from which a component refuses each flag.
var removedFlags = []struct {
	component string
	minor     uint
	names     string
}{
	{"kubelet", 34, "cloud-config register-schedulable"},
	{"kubelet", 35, "pod-infra-container-image"},
	{"kubelet", 37, `application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace enable-load-reader
		event-storage-age-limit event-storage-event-limit global-housekeeping-interval log-cadvisor-usage machine-id-file
		storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password storage-driver-secure
		storage-driver-table storage-driver-user`},
	{"kube-apiserver", 33, "cloud-config cloud-provider"},
	{"kube-controller-manager", 37, "concurrent-service-syncs"},
}

// Flag judges the name of a component's flag, without dashes.
func Flag(minor uint, component, name string) Verdict {
	for _, removed := range removedFlags {
		if removed.component == component && removed.minor <= minor && slices.Contains(strings.Fields(removed.names), strings.ReplaceAll(name, "_", "-")) {
			return Removed
		}
	}
	return Accepted
}
