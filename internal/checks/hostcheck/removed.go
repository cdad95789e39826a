package hostcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/removedsetting"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// v1beta4Minor is the first minor version whose kubeadm cannot read v1beta3.
const v1beta4Minor = 37

const leftToTrial = ", which shows when the binaries are tried on the node"

// given is what one place gives a component.
type given struct {
	component string
	flags     flags
	// gates come from a configuration file.
	gates map[string]bool
}

// refused returns a remark, without its remedy, for each gate and flag at which a Kubernetes of the route would stop.
func (c *checker) refused(g given) (remarks []remark) {
	gates := map[string]bool{}
	maps.Copy(gates, g.gates)
	maps.Copy(gates, removedsetting.ParseGates(g.flags["feature-gates"]))
	add := func(reason, format string, verdict removedsetting.Verdict, judge func(minor uint) removedsetting.Verdict) bool {
		i := slices.IndexFunc(c.Kubernetes, func(text string) bool { return judge(minorOf(text)) == verdict })
		if i >= 0 {
			remarks = append(remarks, remark{check: v1.CheckRemovedSettings, reason: reason, message: g.component + " has " + format + " in Kubernetes " + c.Kubernetes[i]})
		}
		return i >= 0
	}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		judge := func(minor uint) removedsetting.Verdict { return removedsetting.Gate(minor, name, gates[name]) }
		// An emulated version has the locks of its own day.
		if g.flags["emulated-version"] != nil || !add(v1.ReasonFeatureGateLocked, fmt.Sprintf("the feature gate %s, which is locked to %t", name, !gates[name]), removedsetting.Locked, judge) {
			add(v1.ReasonFeatureGateRemoved, "the feature gate "+name+", which does not exist", removedsetting.Removed, judge)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.flags)) {
		judge := func(minor uint) removedsetting.Verdict { return removedsetting.Flag(minor, g.component, name) }
		add(v1.ReasonFlagRemoved, "the flag --"+name+", which does not exist", removedsetting.Removed, judge)
	}
	c.setsGates = c.setsGates || len(gates) > 0
	return remarks
}

func (c *checker) refusesGate(name string, value bool) bool {
	return slices.ContainsFunc(c.Kubernetes, func(text string) bool {
		return removedsetting.Gate(minorOf(text), name, value) != removedsetting.Accepted
	})
}

// mustGo is true for a static pod's flag that differs from kubeadm-config only in what the route refuses.
// That is no edit, but how the pod looks once the configuration has been fixed.
func (c *checker) mustGo(component component, flag string, running flags) bool {
	configured := component.extras.Args
	switch name, experimental := strings.CutPrefix(flag, "experimental-"); {
	case component.name == "etcd":
		return experimental && (configured[name] != nil || configured["feature-gates"] != nil)
	case flag != "feature-gates":
		return len(c.refused(given{component: component.name, flags: flags{flag: nil}})) > 0
	}
	kept, gates := removedsetting.ParseGates(configured[flag]), removedsetting.ParseGates(running[flag])
	for name, value := range gates {
		if want, has := kept[name]; !c.refusesGate(name, value) && (!has || want != value) {
			return false
		}
	}
	return len(gates) > 0
}

// checkShared reports what a ConfigMap or a workload gives a component on every node.
func (c *checker) checkShared(object, field string, g given) {
	for _, r := range c.refused(g) {
		c.found.general.Add(r.check, r.reason, object, r.message+", so it would not start", "take it out of "+field)
	}
}

// checkUnknownMinors comes after all gates have been seen.
func (c *checker) checkUnknownMinors() {
	if i := slices.IndexFunc(c.Kubernetes, func(text string) bool { return !removedsetting.Knows(minorOf(text)) }); i >= 0 && c.setsGates {
		c.found.general.Unknown(v1.CheckRemovedSettings, "Kubernetes "+c.Kubernetes[i],
			"the cluster sets feature gates, and those of this version are not known here; they are tried on the nodes before anything changes")
	}
}

func (c *checker) checkControlPlaneSettings(cp controlPlanes) {
	if cp.config.APIVersion == "kubeadm.k8s.io/v1beta3" && minorOf(c.Kubernetes[0]) >= v1beta4Minor {
		c.found.general.Add(v1.CheckRemovedSettings, v1.ReasonKubeadmConfigTooOld, kubeadmConfig,
			"its ClusterConfiguration is v1beta3, which kubeadm "+c.Kubernetes[0]+" cannot read", "convert it with the present kubeadm's: kubeadm config migrate")
	}
	for _, component := range cp.config.components("") {
		if component.name == "etcd" {
			continue
		}
		configured := given{component: component.name, flags: component.extras.Args}
		c.checkShared(kubeadmConfig, component.section+".extraArgs", configured)
		for node, pods := range cp.pods {
			c.checkStaticPodSettings(node, given{component: component.name, flags: flagsOf(pods[component.name].Spec, component.name)}, c.refused(configured))
		}
	}
}

// checkStaticPodSettings passes over what has been reported for kubeadm-config, from which the pod has it.
func (c *checker) checkStaticPodSettings(node string, running given, configured []remark) {
	for _, r := range c.refused(running) {
		switch {
		case slices.Contains(configured, r):
		case c.PatchesDir == "":
			r.message = "the static pod " + r.message + "; kubeadm-config does not have it, so the upgrade takes it out"
			c.found.note(node, r)
		default:
			c.found.undecided(node, r.check, "the static pod "+r.message+"; the upgrade takes it out unless a patch in "+c.PatchesDir+" sets it"+leftToTrial)
		}
	}
}

func flagsOf(pod corev1.PodSpec, name string) flags {
	for _, container := range pod.Containers {
		if container.Name == name {
			return parseFlags(slices.Concat(container.Command, container.Args))
		}
	}
	return nil
}

func (c *checker) checkKubeletSettings(k kubelet, shared *kubeletconfig.KubeletConfiguration) {
	running := given{component: "kubelet", flags: maps.Clone(k.flags)}
	// The updater takes out the one that kubeadm wrote, and tries the kubelet with any other.
	delete(running.flags, "pod-infra-container-image")
	if k.settings.value != nil {
		running.gates = k.settings.value.FeatureGates
	} else {
		c.found.unknown(k.node.Name, v1.CheckRemovedSettings, k.settings.whyNot)
	}
	onCommandLine := c.refused(given{component: "kubelet", flags: running.flags})
	onlyKubeadms := k.flags != nil && k.flags["config-dir"] == nil && c.PatchesDir == ""
	for _, r := range c.refused(running) {
		switch {
		case k.hasOwnConfig() || slices.Contains(onCommandLine, r):
			r.remedy = "take it out of the kubelet's flags, configuration file or drop-ins on the node, and restart the kubelet"
			c.found.add(k.node.Name, r)
		case shared == nil || slices.Contains(c.refused(given{component: "kubelet", gates: shared.FeatureGates}), r):
			// The ConfigMap has been reported.
		case !onlyKubeadms:
			c.found.undecided(k.node.Name, r.check, r.message+"; the upgrade takes it out unless a flag, a drop-in or a patch sets it"+leftToTrial)
		default:
			r.message += "; kubelet-config does not have it, so the upgrade takes it out"
			c.found.note(k.node.Name, r)
		}
	}
}

// checkProxySettings is for a kube-proxy that gets the new version.
func (c *checker) checkProxySettings(ctx context.Context, proxy addon.Addon) {
	if daemonSet, err := c.Client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, proxy.Name, metav1.GetOptions{}); err != nil {
		c.found.general.Unread(proxy.Object, err, v1.CheckRemovedSettings)
	} else if proxy.Treatment == addon.ImageOnly { // Otherwise kubeadm writes the command anew.
		c.checkShared(proxy.Object, "its command", given{component: proxy.Name, flags: flagsOf(daemonSet.Spec.Template.Spec, proxy.Name)})
	}
	const object = "ConfigMap kube-system/kube-proxy"
	var config struct {
		FeatureGates map[string]bool `json:"featureGates"`
	}
	switch configMap, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, proxy.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
	case err != nil:
		c.found.general.Unread(object, err, v1.CheckRemovedSettings)
	case yaml.Unmarshal([]byte(configMap.Data["config.conf"]), &config) != nil:
		c.found.general.Unknown(v1.CheckRemovedSettings, object, "has no valid configuration under the key config.conf")
	default:
		c.checkShared(object, "featureGates", given{component: proxy.Name, gates: config.FeatureGates})
	}
}
