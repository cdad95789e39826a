// Package kubeadm observes a kubeadm cluster, and decides which node needs which work
// to reach a Kubernetes version without breaking the version skew policy.
package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// ConfigName is that of the ConfigMap in kube-system that has the ClusterConfiguration.
const ConfigName = "kubeadm-config"

// StaticPodLabels are on every static pod of a control plane.
var StaticPodLabels = labels.Set{"tier": "control-plane"}

// Components are the static pods that have the Kubernetes version.
var Components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// Cluster is what was seen of a cluster at one moment.
type Cluster struct {
	Config Config
	// Nodes are in the order of a rollout: control planes first, then by name.
	Nodes []Node
}

// Config is the part of kubeadm's ClusterConfiguration that an upgrade depends on.
type Config struct {
	KubernetesVersion string `json:"kubernetesVersion"`
	ImageRepository   string `json:"imageRepository"`
	DNS               struct {
		imageOverride
		Disabled bool `json:"disabled"`
	} `json:"dns"`
	Proxy struct {
		Disabled bool `json:"disabled"`
	} `json:"proxy"`
	Etcd struct {
		Local    imageOverride `json:"local"`
		External *struct{}     `json:"external"`
	} `json:"etcd"`
}

type imageOverride struct {
	ImageRepository string `json:"imageRepository"`
	ImageTag        string `json:"imageTag"`
}

// Node is what was seen of a node.
type Node struct {
	Name string
	UID  types.UID
	// Platform is such as "linux/amd64".
	Platform            string
	ProviderID          string
	Created             time.Time
	Labels, Annotations map[string]string
	Cordoned            bool
	Taints              []corev1.Taint
	Ready               bool
	// Silent is true if its kubelet does not answer. One that is only not Ready still runs pods of the host's network.
	Silent bool
	// ReadyChanged is when Ready last changed.
	ReadyChanged time.Time
	// Tainted is when the control plane first marked it as not Ready, on a clock that is not the node's own. It may be zero.
	Tainted time.Time
	// DiskPressure is when that began. It is zero if there is none.
	DiskPressure time.Time
	// Kubelet is nil if the node reports no version.
	Kubelet *version.Version
	// Host has the versions of what releases have done to the host, and Runtime is such as "containerd://2.1.4".
	Host    HostState
	Runtime string
	// Unfinished is the value of v1.UnfinishedAnnotation.
	Unfinished string
	// Replaced is true if updates replace the node's machine, so that nothing is done to its host.
	Replaced     bool
	ControlPlane bool
	// Pods holds the control plane's static pods by component. One that is being replaced is absent.
	Pods map[string]StaticPod
}

// StaticPod is what was seen of a control plane component.
type StaticPod struct {
	// Version is nil if the image's tag is no version.
	Version *version.Version
	Ready   bool
}

// Observe reads kubeadm's configuration, the nodes and the control plane's static pods.
func Observe(ctx context.Context, c client.Reader) (*Cluster, error) { return observe(ctx, c, true) }

// ObserveControlPlanes is Observe without the workers.
func ObserveControlPlanes(ctx context.Context, c client.Reader) (*Cluster, error) {
	return observe(ctx, c, false)
}

func observe(ctx context.Context, c client.Reader, workers bool) (*Cluster, error) {
	nodes := parallel.Ahead(func() ([]Node, error) { return readNodes(ctx, c, workers) })
	config, err := ReadConfig(ctx, c)
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{Config: config}
	cluster.Nodes, err = nodes()
	return cluster, err
}

// Nodes reads the nodes of any cluster, with the static pods of its control planes.
func Nodes(ctx context.Context, c client.Reader) ([]Node, error) { return readNodes(ctx, c, true) }

func readNodes(ctx context.Context, c client.Reader, workers bool) ([]Node, error) {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels(StaticPodLabels)); err != nil {
		return nil, fmt.Errorf("list control plane pods: %w", err)
	}
	static := staticPods(pods.Items)
	var keep func(*Node) bool
	if !workers {
		keep = func(n *Node) bool { return n.ControlPlane || servesAPI(static[n.Name]) }
	}
	nodes, err := described(ctx, c, keep)
	return arrange(nodes, static), err
}

func servesAPI(pods map[string]StaticPod) bool {
	_, serves := pods["kube-apiserver"]
	return serves
}

// Node finds a node by name.
func (c *Cluster) Node(name string) (Node, bool) {
	i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == name })
	if i < 0 {
		return Node{}, false
	}
	return c.Nodes[i], true
}

// ControlPlanes returns the cluster less its workers.
func (c *Cluster) ControlPlanes() *Cluster {
	end := 0
	for end < len(c.Nodes) && c.Nodes[end].ControlPlane {
		end++
	}
	return &Cluster{Config: c.Config, Nodes: slices.Clone(c.Nodes[:end])}
}

// With returns the cluster with a later read of one Node object.
func (c *Cluster) With(object *corev1.Node) *Cluster {
	n := Describe(object)
	if before, known := c.Node(n.Name); known {
		n.ControlPlane, n.Pods = n.ControlPlane || before.ControlPlane, before.Pods
	}
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(other Node) bool { return other.Name == n.Name })
	return &Cluster{Config: c.Config, Nodes: append(others, n)}
}

// Without returns the cluster less some nodes, which may be the cluster itself.
func (c *Cluster) Without(names []string) *Cluster {
	if len(names) == 0 {
		return c
	}
	out := sets.New(names...)
	return &Cluster{Config: c.Config, Nodes: slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return out.Has(n.Name) })}
}

// Platforms lists the platforms of the Linux nodes of any cluster.
func Platforms(ctx context.Context, c client.Reader) ([]string, error) {
	nodes, err := described(ctx, c, nil)
	if err != nil {
		return nil, err
	}
	var platforms []string
	for _, n := range nodes {
		if strings.HasPrefix(n.Platform, "linux/") && !slices.Contains(platforms, n.Platform) {
			platforms = append(platforms, n.Platform)
		}
	}
	return platforms, nil
}

// ReadConfig fails with a *report.Problem in a cluster that kubeadm does not manage.
func ReadConfig(ctx context.Context, c client.Reader) (Config, error) {
	cm := &corev1.ConfigMap{}
	err := c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: ConfigName}, cm)
	if apierrors.IsNotFound(err) {
		return Config{}, notKubeadm("does not exist; the updater upgrades Kubernetes only in clusters that kubeadm manages")
	}
	if err != nil {
		return Config{}, fmt.Errorf("read kubeadm-config: %w", err)
	}
	var config Config
	if err := yaml.Unmarshal([]byte(cm.Data["ClusterConfiguration"]), &config); err != nil {
		return Config{}, notKubeadm(fmt.Sprintf("cannot be read: %v; correct its ClusterConfiguration", err))
	}
	if parseVersion(config.KubernetesVersion) == nil {
		return Config{}, notKubeadm(fmt.Sprintf("has the kubernetesVersion %q; set it to the version that the control plane runs", config.KubernetesVersion))
	}
	return config, nil
}

func notKubeadm(why string) error {
	return &report.Problem{Reason: v1.ReasonNotKubeadm, Message: "ConfigMap kube-system/kubeadm-config " + why}
}

// Describe tells what a Node object shows by itself.
func Describe(node *corev1.Node) Node {
	info := node.Status.NodeInfo
	_, labelled := node.Labels[controlPlaneLabel]
	n := Node{
		Name: node.Name, UID: node.UID, Platform: info.OperatingSystem + "/" + info.Architecture,
		ProviderID: node.Spec.ProviderID, Created: node.CreationTimestamp.Time, Labels: node.Labels, Annotations: node.Annotations, Cordoned: node.Spec.Unschedulable,
		Taints:  node.Spec.Taints,
		Kubelet: parseVersion(info.KubeletVersion), ControlPlane: labelled,
		Host: parseHostState(node.Annotations[v1.HostAnnotation]), Runtime: info.ContainerRuntimeVersion,
		Unfinished: node.Annotations[v1.UnfinishedAnnotation],
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			n.Ready, n.ReadyChanged = c.Status == corev1.ConditionTrue, c.LastTransitionTime.Time
			n.Silent = c.Status == corev1.ConditionUnknown
		} else if c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue {
			n.DiskPressure = cmp.Or(c.LastTransitionTime.Time, n.Created)
		}
	}
	n.noteTaints(node.Spec.Taints)
	return n
}

// arrange gives the nodes their static pods, and moves the control planes to the front.
func arrange(nodes []Node, pods map[string]map[string]StaticPod) []Node {
	front := 0
	for i := range nodes {
		n := &nodes[i]
		n.Pods = pods[n.Name]
		if n.ControlPlane = n.ControlPlane || servesAPI(n.Pods); n.ControlPlane {
			moved := *n
			copy(nodes[front+1:], nodes[front:i])
			nodes[front] = moved
			front++
		}
	}
	return nodes
}

// staticPods groups by node and component. Only the images tell a control plane's version:
// /version is one server's answer, and the kubelet's version says nothing about it.
func staticPods(pods []corev1.Pod) map[string]map[string]StaticPod {
	byNode := map[string]map[string]StaticPod{}
	for _, pod := range pods {
		component := pod.Labels["component"]
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == component })
		if !static || pod.DeletionTimestamp != nil {
			continue
		}
		image, _, _ := strings.Cut(pod.Spec.Containers[max(i, 0)].Image, "@")
		if byNode[pod.Spec.NodeName] == nil {
			byNode[pod.Spec.NodeName] = map[string]StaticPod{}
		}
		byNode[pod.Spec.NodeName][component] = StaticPod{
			Version: parseVersion(image[strings.LastIndex(image, ":")+1:]),
			Ready:   podutils.IsPodReady(&pod),
		}
	}
	return byNode
}

// parseVersion returns nil for text that is no version. kubeadm writes a "+" as "_" in tags.
func parseVersion(text string) *version.Version {
	v, err := version.ParseSemantic(strings.ReplaceAll(text, "_", "+"))
	if err != nil {
		return nil
	}
	return v
}
