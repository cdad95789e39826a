// Package hostcheck finds what on the hosts stands in the way of a Kubernetes upgrade: hand edits that kubeadm would erase,
// settings that the new version refuses, and a lack of disk space or cgroup v2. It names the add-ons that kubeadm must leave alone.
//
// It only reads, and only through the API server. A finding names flags, variables and settings,
// and never gives their values, which may be secrets.
package hostcheck

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Input says what is about to happen.
type Input struct {
	Client kubernetes.Interface
	// Kubernetes lists the versions that the route installs, ascending, without "v". Never empty.
	Kubernetes []string
	// Nodes are the nodes that the route changes.
	Nodes []kubeadm.Node
	// Etcd has the tag of the etcd that comes with each of those versions, where that is known.
	Etcd map[string]string
	// PatchesDir and IgnorePreflightErrors are those of spec.kubeadm.
	PatchesDir            string
	IgnorePreflightErrors []string
}

// Run answers the checks StaticPods, KubeletSettings, RemovedSettings, EtcdVersion, KubeadmAddons, DiskSpace, Cgroups and Runtime.
func Run(ctx context.Context, in Input) report.Findings {
	if len(in.Nodes) == 0 {
		return nil
	}
	c := &checker{Input: in}
	if slices.ContainsFunc(in.Nodes, func(n kubeadm.Node) bool { return n.ControlPlane }) {
		c.checkControlPlanes(ctx)
	}
	c.checkKubelets(ctx)
	c.checkRuntimes()
	c.noteSELinuxMount(ctx)
	c.checkUnknownMinors()
	return c.found.list()
}

type checker struct {
	Input
	found findings
	// setsGates is true once any feature gate has been seen.
	setsGates bool
}

// reaches is true if the route installs this minor version of Kubernetes 1, or a later one.
func (c *checker) reaches(minor uint) bool {
	return slices.ContainsFunc(c.Kubernetes, func(text string) bool { return minorOf(text) >= minor })
}

// minorOf is 0 for text that is no version.
func minorOf(text string) uint {
	v, err := version.ParseGeneric(text)
	if err != nil {
		return 0
	}
	return v.Minor()
}

func (c *checker) checkControlPlanes(ctx context.Context) {
	cp, ok := c.readControlPlanes(ctx)
	if !ok {
		return
	}
	c.checkStaticPods(cp)
	c.checkFlexVolumes(ctx, cp.config)
	c.checkControlPlaneSettings(cp)
	c.checkEtcd(cp)
	c.checkAddons(ctx)
}

func (c *checker) checkKubelets(ctx context.Context) {
	checks := []v1.CheckName{v1.CheckKubeletSettings, v1.CheckRemovedSettings}
	if c.reaches(cgroupV2Minor) {
		checks = append(checks, v1.CheckCgroups)
	}
	shared := readConfig[kubeletconfig.KubeletConfiguration](ctx, c, "kubelet-config", "kubelet", checks...)
	needsV2 := shared != nil && (c.refusesCgroupV1(shared) || c.kubeadmRefusesCgroupV1())
	kubelets := askKubelets(ctx, c.Client, c.Nodes, needsV2)
	if shared != nil && slices.ContainsFunc(kubelets, func(k kubelet) bool { return !k.hasOwnConfig() }) {
		c.checkShared("ConfigMap kube-system/kubelet-config", "featureGates", given{component: "kubelet", gates: shared.FeatureGates})
	}
	for _, k := range kubelets {
		future := shared
		if k.hasOwnConfig() {
			future = k.settings.value
		} else if shared != nil {
			c.checkSettings(k, shared)
		}
		c.checkDisk(k, future)
		c.checkKubeletSettings(k, shared)
		c.noteUnlimitedEvents(k, future)
		if needsV2 {
			c.checkCgroups(k, shared)
		}
	}
}

// readConfig decodes one of kubeadm's ConfigMaps. If it cannot, it notes that for the checks and returns nil.
func readConfig[T any](ctx context.Context, c *checker, name, key string, checks ...v1.CheckName) *T {
	object := "ConfigMap kube-system/" + name
	configMap, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	config := new(T)
	var why string
	switch {
	case apierrors.IsNotFound(err):
		why = "does not exist"
	case err != nil:
		c.found.general.Unread(object, err, checks...)
		return nil
	case configMap.Data[key] == "" || yaml.Unmarshal([]byte(configMap.Data[key]), config) != nil:
		// The parser's message could quote a value.
		why = "has no valid configuration under the key " + key
	default:
		return config
	}
	for _, check := range checks {
		c.found.general.Unknown(check, object, why)
	}
	return nil
}
