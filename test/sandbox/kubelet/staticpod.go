package kubelet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// staticPod is a manifest of kubeadm's, with the flags that tell most about it.
type staticPod struct {
	component, tag string
	extras         extras
	flags          []string
	requests       corev1.ResourceList
}

func staticPods(config *clusterConfiguration, node *node, version string) []staticPod {
	return []staticPod{
		{"etcd", "3.5.21-0", config.Etcd.Local, []string{
			"--name=" + node.name, "--data-dir=/var/lib/etcd", "--client-cert-auth=true", "--listen-metrics-urls=http://[::1]:2381",
		}, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi")}},
		{"kube-apiserver", "v" + version, config.APIServer, []string{
			"--advertise-address=" + node.address, "--allow-privileged=true", "--authorization-mode=Node,RBAC",
			"--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth=true", "--secure-port=6443",
		}, cpu("250m")},
		{"kube-controller-manager", "v" + version, config.ControllerManager, []string{
			"--bind-address=127.0.0.1", "--controllers=*,bootstrapsigner,tokencleaner", "--leader-elect=true",
		}, cpu("200m")},
		{"kube-scheduler", "v" + version, config.Scheduler, []string{
			"--bind-address=127.0.0.1", "--kubeconfig=/etc/kubernetes/scheduler.conf", "--leader-elect=true",
		}, cpu("100m")},
	}
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// container has kubeadm's probes, which nothing runs.
func (p staticPod) container(image string) corev1.Container {
	probe := func(failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: "127.0.0.1", Path: "/livez", Port: intstr.FromString("probe-port")}},
			InitialDelaySeconds: 10, TimeoutSeconds: 15, PeriodSeconds: 10, FailureThreshold: failures,
		}
	}
	return corev1.Container{
		Name: p.component, Image: image, Command: p.command(),
		Resources: corev1.ResourceRequirements{Requests: p.requests}, LivenessProbe: probe(8), StartupProbe: probe(24),
	}
}

func (p staticPod) command() []string {
	flags := slices.Clone(p.flags)
	var extra []string
	for _, arg := range p.extras.ExtraArgs {
		prefix := "--" + arg.Name + "="
		flags = slices.DeleteFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, prefix) })
		extra = append(extra, prefix+arg.Value)
	}
	return slices.Concat([]string{p.component}, flags, extra)
}

// writeMirrorPods publishes the static pods of a control-plane node at version. As with kubeadm,
// they get the extraArgs of kubeadm-config and lose every hand edit.
func (n *Nodes) writeMirrorPods(ctx context.Context, node *node, version string) error {
	config, err := readConfig[clusterConfiguration](ctx, n, kubeadmConfig, clusterKey)
	if err != nil {
		return err
	}
	for _, pod := range staticPods(config, node, version) {
		image := fmt.Sprintf("%s/%s:%s", n.opts.Mirror.Repository(), pod.component, pod.tag)
		if err := n.replaceMirrorPod(ctx, node, pod.component, corev1.PodSpec{
			NodeName:        node.name,
			HostNetwork:     true,
			Tolerations:     []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers:      []corev1.Container{pod.container(image)},
			SecurityContext: &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		}); err != nil {
			return err
		}
	}
	return nil
}

// AddStaticPodFlag adds a flag such as "--audit-log-maxage=30" to a manifest, as EditStaticPod would.
func (n *Nodes) AddStaticPodFlag(ctx context.Context, name, component, flag string) error {
	return n.EditStaticPod(ctx, name, component, func(spec *corev1.PodSpec) {
		spec.Containers[0].Command = append(spec.Containers[0].Command, flag)
	})
}

// EditStaticPod changes the manifest of a component such as "kube-apiserver" on a node, as if by hand.
// Only the mirror pod shows it, until the upgrade of that control plane erases it.
func (n *Nodes) EditStaticPod(ctx context.Context, name, component string, edit func(*corev1.PodSpec)) error {
	node, err := n.find(name)
	if err != nil {
		return err
	}
	pod, err := n.client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, component+"-"+name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	edit(&pod.Spec)
	return n.replaceMirrorPod(ctx, node, component, pod.Spec)
}

// replaceMirrorPod deletes and creates, as a kubelet does, since most of a pod's spec is immutable.
func (n *Nodes) replaceMirrorPod(ctx context.Context, node *node, component string, spec corev1.PodSpec) error {
	pod := &corev1.Pod{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:            component + "-" + node.name,
		Labels:          map[string]string{"tier": "control-plane", "component": component},
		Annotations:     map[string]string{corev1.MirrorPodAnnotationKey: component},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.name, UID: node.uid, Controller: new(true)}},
	}}
	pods := n.client.CoreV1().Pods(metav1.NamespaceSystem)
	if err := pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	return err
}
