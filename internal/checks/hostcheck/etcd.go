package hostcheck

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// etcd36Minor is the first minor version whose kubeadm gives any etcd the flags of 3.6.
const etcd36Minor = 36

var (
	etcd36, etcd37 = version.MajorMinor(3, 6), version.MajorMinor(3, 7)
	// advisedEtcd has, by minor, the patch from which etcd's guides start an upgrade. kubeadm's own route has neither.
	advisedEtcd = map[uint]*version.Version{5: version.MustParseGeneric("3.5.32"), 6: version.MustParseGeneric("3.6.11")}
)

// etcdVersion is nil for a tag that is no version.
func etcdVersion(tag string) *version.Version {
	v, _ := version.ParseGeneric(tag)
	return v
}

func (c *checker) checkEtcd(cp controlPlanes) {
	if cp.config.Etcd.External != nil {
		return
	}
	local := cp.config.Etcd.Local
	if pinned := etcdVersion(local.ImageTag); pinned != nil && pinned.LessThan(etcd36) && c.reaches(etcd36Minor) {
		c.found.general.Add(v1.CheckEtcdVersion, v1.ReasonEtcdWouldNotStart, kubeadmConfig,
			fmt.Sprintf("its etcd.local.imageTag keeps etcd on %s, which lacks flags that kubeadm gives it from 1.%d on", pinned, etcd36Minor),
			"remove the tag, or name one of etcd 3.6")
	}
	var route []*version.Version
	for _, kubernetes := range c.Kubernetes {
		if v := etcdVersion(cmp.Or(local.ImageTag, c.Etcd[kubernetes])); v != nil {
			route = append(route, v)
		}
	}
	experimental := slices.DeleteFunc(slices.Collect(maps.Keys(local.Args)), func(name string) bool { return !strings.HasPrefix(name, "experimental-") })
	if len(experimental) > 0 && slices.ContainsFunc(route, func(v *version.Version) bool { return v.AtLeast(etcd37) }) {
		c.found.general.Add(v1.CheckEtcdVersion, v1.ReasonEtcdWouldNotStart, kubeadmConfig,
			"etcd 3.7 does not start with any experimental flag, and etcd.local.extraArgs has "+enumerate(experimental),
			"give each its name without \"experimental-\", or its feature gate, as etcd 3.6 takes them")
	}
	for node, pods := range cp.pods {
		if running := runningEtcd(pods["etcd"]); running != nil {
			c.checkEtcdSteps(node, running, route)
		}
	}
}

func runningEtcd(pod corev1.Pod) *version.Version {
	for _, container := range pod.Spec.Containers {
		if image, _, _ := strings.Cut(container.Image, "@"); container.Name == "etcd" {
			_, tag, _ := strings.Cut(path.Base(image), ":")
			return etcdVersion(tag)
		}
	}
	return nil
}

// checkEtcdSteps follows kubeadm, which never lowers etcd.
func (c *checker) checkEtcdSteps(node string, from *version.Version, route []*version.Version) {
	for _, to := range route {
		switch advised := advisedEtcd[from.Minor()]; {
		case !from.LessThan(to):
			continue
		case to.Minor() > from.Minor()+1:
			c.found.add(node, remark{
				v1.CheckEtcdVersion, v1.ReasonEtcdMinorSkipped, fmt.Sprintf("etcd would go from %s to %s, and cannot skip a minor", from, to),
				fmt.Sprintf("first upgrade it to 3.%d, with etcd.local.imageTag in kubeadm-config and kubeadm", from.Minor()+1),
			})
		case to.Minor() > from.Minor() && advised != nil && from.LessThan(advised):
			c.found.note(node, remark{
				check: v1.CheckEtcdVersion, reason: v1.ReasonEtcdPatchLow,
				message: fmt.Sprintf("etcd goes from %s to %s, where its own guide starts from %s or later", from, to, advised),
			})
		}
		from = to
	}
}
