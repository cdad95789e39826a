package operands

import (
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// OptedOut reports whether any of these annotations, of a pod, a pod template or a workload, turns the wait off.
func OptedOut(annotations ...map[string]string) bool {
	for _, a := range annotations {
		// YAML reads a bare off as false, which some tools then write as text.
		if setting := strings.ToLower(strings.TrimSpace(a[v1.WaitAnnotation])); setting == v1.WaitOff || setting == "false" {
			return true
		}
	}
	return false
}
