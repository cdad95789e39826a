package kubelet

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ControlPlaneRole is the label of control-plane nodes, and the key of their taint.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// NodeSpec describes a node that joins.
type NodeSpec struct {
	Name string
	// Version is the kubelet's, such as "1.33.4". A control plane's mirror pods have it too.
	Version    string
	ProviderID string
	// Labels and Taints are added to those of a kubelet and of kubeadm.
	Labels       map[string]string
	Taints       []corev1.Taint
	ControlPlane bool
	// Again lets a new machine take the name of one that is switched off. The old Node must be deleted.
	Again bool
	// Images is the length of the list in its status, which is most of a real Node's size.
	Images int
}

// Join registers a Ready node and runs its pods. After an error it can be called again.
func (n *Nodes) Join(ctx context.Context, spec NodeSpec) error {
	// The node is known before it registers, as a DaemonSet's pod follows at once.
	node := n.switchOn(spec)
	if node.off() {
		return fmt.Errorf("%s is switched off, and its name cannot be used again", spec.Name)
	}
	nodes := n.client.CoreV1().Nodes()
	object, err := nodes.Create(ctx, n.nodeObject(spec, node.address), metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		object, err = nodes.Get(ctx, spec.Name, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	node.uid = object.UID
	if !spec.ControlPlane {
		return nil
	}
	return n.writeMirrorPods(ctx, node, spec.Version)
}

// SwitchOff ends a node's processes, and it reports nothing more. Its Node and its pods stay as they
// were last reported. It does nothing to a node that never joined.
func (n *Nodes) SwitchOff(name string) {
	if node := n.named(name); node != nil {
		node.down.Store(true)
		node.switchOff()
	}
}

func (n *Nodes) switchOn(spec NodeSpec) *node {
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.nodes[spec.Name]; known != nil && (!known.off() || !spec.Again) {
		return known
	}
	// The API server proxies to no loopback address. It reaches this one, which is reserved
	// for documentation, through the control plane's NodeSocket.
	node := &node{name: spec.Name, controlPlane: spec.ControlPlane, address: fmt.Sprintf("2001:db8::%x", len(n.addresses)+1)}
	node.life, node.switchOff = context.WithCancel(n.life)
	node.machine.init()
	n.runtimes.forgetRedirects(spec.Name)
	n.nodes[spec.Name], n.addresses[node.address] = node, node
	return node
}

func (n *Nodes) nodeObject(spec NodeSpec, address string) *corev1.Node {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Labels: map[string]string{
			corev1.LabelHostname:   spec.Name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
		}},
		Spec:   corev1.NodeSpec{ProviderID: spec.ProviderID, Taints: slices.Clone(spec.Taints)},
		Status: firstStatus(spec.Version, address),
	}
	maps.Copy(object.Labels, spec.Labels)
	for i := range spec.Images {
		name := fmt.Sprintf("registry.example.com/team/application-%d", i)
		object.Status.Images = append(object.Status.Images, corev1.ContainerImage{Names: []string{name + "@" + digest.FromString(name).String(), name + ":1.0.0"}, SizeBytes: 1 << 26})
	}
	if spec.ControlPlane {
		object.Labels[ControlPlaneRole] = ""
		object.Labels[corev1.LabelNodeExcludeBalancers] = ""
	}
	// Where there are no workers, administrators remove this taint.
	if spec.ControlPlane && n.opts.Workers > 0 {
		object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule})
	}
	return object
}

func firstStatus(version, address string) corev1.NodeStatus {
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	return corev1.NodeStatus{
		Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
		Capacity:    resources,
		Allocatable: resources,
		Conditions:  healthyConditions(),
		NodeInfo: corev1.NodeSystemInfo{
			KubeletVersion:          "v" + version,
			OperatingSystem:         "linux",
			Architecture:            runtime.GOARCH,
			OSImage:                 "simulated",
			ContainerRuntimeVersion: "containerd://2.1.4",
		},
	}
}
