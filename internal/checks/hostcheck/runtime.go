package hostcheck

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// runtimeConfigMinor is the first minor version that is planned to need the CRI call RuntimeConfig,
// with which a runtime tells the kubelet its cgroup driver.
const runtimeConfigMinor = 38

// runtimeConfigSince has the first version of each runtime that answers that call.
var runtimeConfigSince = map[string]*version.Version{
	"containerd": version.MajorMinor(2, 0),
	"cri-o":      version.MajorMinor(1, 28),
}

// runtime is as a node reports it, such as "containerd://1.7.27".
type runtime string

func (r runtime) name() string {
	name, _, _ := strings.Cut(string(r), "://")
	return name
}

func (r runtime) hasRuntimeConfig() (has, known bool) {
	v, err := version.ParseGeneric(strings.TrimPrefix(string(r), r.name()+"://"))
	since := runtimeConfigSince[r.name()]
	if err != nil || since == nil {
		return false, false
	}
	return v.AtLeast(since), true
}

func (c *checker) checkRuntimes() {
	if !c.reaches(runtimeConfigMinor) {
		return
	}
	need := fmt.Sprintf("the CRI call RuntimeConfig, which Kubernetes plans to need from 1.%d on", runtimeConfigMinor)
	for _, node := range c.Nodes {
		r := runtime(node.Runtime)
		switch has, known := r.hasRuntimeConfig(); {
		case !known:
			c.found.unknown(node.Name, v1.CheckRuntime, fmt.Sprintf("it is not known whether the runtime %q has %s", r, need))
		case !has:
			// The end of the kubelet's fallback has been put off before.
			c.found.note(node.Name, remark{
				v1.CheckRuntime, v1.ReasonRuntimeTooOld,
				fmt.Sprintf("the runtime %s lacks %s", r, need),
				fmt.Sprintf("install %s %s or later on the host", r.name(), runtimeConfigSince[r.name()]),
			})
		}
	}
}
