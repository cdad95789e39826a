package support

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

var (
	openLabel      = regexp.MustCompile(`^(?:component|tier|(?:[\w.-]+\.)?(?:kubernetes\.io|x-k8s\.io|shturval\.dev)/.*)$`)
	openAnnotation = regexp.MustCompile(`^(?:update\.shturval\.dev|kubeadm(?:\.alpha)?\.kubernetes\.io|cluster\.x-k8s\.io)/`)
)

// trimMetadata keeps the names of all labels, but only the well-known labels' values and annotations.
func trimMetadata(object metav1.Object) {
	object.SetManagedFields(nil)
	maps.DeleteFunc(object.GetAnnotations(), func(key, _ string) bool { return !openAnnotation.MatchString(key) })
	for key := range object.GetLabels() {
		if !openLabel.MatchString(key) {
			object.GetLabels()[key] = omitted
		}
	}
}

type node struct {
	metav1.ObjectMeta `json:"metadata"`
	Unschedulable     bool                   `json:"unschedulable,omitempty"`
	Taints            []corev1.Taint         `json:"taints,omitempty"`
	Addresses         []corev1.NodeAddress   `json:"addresses,omitempty"`
	Allocatable       corev1.ResourceList    `json:"allocatable,omitempty"`
	Conditions        []corev1.NodeCondition `json:"conditions,omitempty"`
	NodeInfo          corev1.NodeSystemInfo  `json:"nodeInfo"`
}

func keepNode(n *corev1.Node) node {
	trimMetadata(n)
	// systemd derives keys from a machine's ID.
	n.Status.NodeInfo.MachineID, n.Status.NodeInfo.SystemUUID = omitted, omitted
	return node{n.ObjectMeta, n.Spec.Unschedulable, n.Spec.Taints, n.Status.Addresses, n.Status.Allocatable, n.Status.Conditions, n.Status.NodeInfo}
}

type pod struct {
	metav1.ObjectMeta `json:"metadata"`
	Node              string                `json:"node,omitempty"`
	Phase             corev1.PodPhase       `json:"phase"`
	Reason            string                `json:"reason,omitempty"`
	Message           string                `json:"message,omitempty"`
	Conditions        []corev1.PodCondition `json:"conditions,omitempty"`
	Containers        []container           `json:"containers"`
}

type container struct {
	Name    string `json:"name"`
	Image   string `json:"image"`
	ImageID string `json:"imageID,omitempty"`
	// Command has the arguments too, and Env only the variables' names.
	Command   []string                    `json:"command,omitempty"`
	Env       []string                    `json:"env,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	Restarts  int32                       `json:"restarts"`
	State     corev1.ContainerState       `json:"state,omitzero"`
	LastState corev1.ContainerState       `json:"lastState,omitzero"`
}

func keepPod(p *corev1.Pod) pod {
	trimMetadata(p)
	kept := pod{ObjectMeta: p.ObjectMeta, Node: p.Spec.NodeName, Phase: p.Status.Phase, Reason: p.Status.Reason, Message: p.Status.Message, Conditions: p.Status.Conditions}
	statuses := map[string]corev1.ContainerStatus{}
	for _, s := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		statuses[s.Name] = s
	}
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		s := statuses[c.Name]
		one := container{Name: c.Name, Image: c.Image, ImageID: s.ImageID, Resources: c.Resources, Restarts: s.RestartCount, State: s.State, LastState: s.LastTerminationState}
		for _, word := range slices.Concat(c.Command, c.Args) {
			one.Command = append(one.Command, keepArgument(word))
		}
		for _, variable := range c.Env {
			one.Env = append(one.Env, variable.Name)
		}
		kept.Containers = append(kept.Containers, one)
	}
	return kept
}

var (
	flagName = regexp.MustCompile(`^--[a-z][a-z0-9-]*$`)
	commands = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd", "controller", "host", string(hosttask.Prepare), string(hosttask.ControlPlane), string(hosttask.Kubelet), string(hosttask.Snapshot)}
	// openFlags are those of the control plane and of the node pods whose values matter to an update and are never secret.
	openFlags = strings.Fields(`admission-control-config-file advertise-address advertise-client-urls allocate-node-cidrs
		allow-privileged anonymous-auth attempt audit-log-path audit-policy-file authorization-mode bind-address cloud-provider cluster-cidr
		cluster-name component config controllers data-dir disable-admission-plugins emulated-version enable-admission-plugins encryption-provider-config
		etcd-servers feature-gates ignore-preflight-error image initial-advertise-peer-urls initial-cluster initial-cluster-state leader-elect
		listen-client-urls listen-metrics-urls listen-peer-urls name node patches programs quota-backend-bytes release repository runtime-config secure-port
		service-cluster-ip-range snapshot-count tls-cipher-suites tls-min-version v version`)
)

// keepArgument keeps the name of a flag. Anything else may be a script, or the value of the flag before it.
func keepArgument(word string) string {
	name, value, hasValue := strings.Cut(word, "=")
	switch {
	case slices.Contains(commands, word):
		return word
	case !flagName.MatchString(name):
		return omitted
	case hasValue:
		return name + "=" + flagValue(name[len("--"):], value)
	}
	return name
}

func flagValue(name, value string) string {
	if slices.Contains(openFlags, name) {
		return value
	}
	return omitted
}

const omitted = redact.Omitted

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// maskJSON masks each string by itself, so that the document stays valid.
func maskJSON(data []byte) []byte {
	// Keys and most values come again and again, and the patterns are slow.
	done := map[string][]byte{}
	return jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		if done[string(quoted)] == nil {
			var text string
			_ = json.Unmarshal(quoted, &text) // Marshal wrote it.
			done[string(quoted)], _ = json.Marshal(redact.Secrets(text))
		}
		return done[string(quoted)]
	})
}
