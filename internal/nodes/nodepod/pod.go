// Package nodepod builds the privileged pod that runs one task on one host, and reads its result.
// These pods are the updater's only access to hosts.
package nodepod

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// ActionLabel marks node pods. Its value is the host.Action.
const ActionLabel = "update.shturval.dev/host-action"

// Template holds what the node pods of one hop have in common.
type Template struct {
	// Image is the running updater's own.
	Image      string
	Channel    v1.ShturvalUpdateChannelSpec
	Settings   v1.KubeadmSettings
	Kubernetes *bundle.Kubernetes
	Rollout    kubeadm.Rollout
	// SkipTrial is true with a waiver of v1.CheckBinaryTrial.
	SkipTrial bool
	// First is true where "kubeadm upgrade apply" is repeated, which may have moved the cluster's configuration already.
	First bool
}

// Name is the name of the pod for an attempt on a node.
func Name(action hosttask.Action, node, attempt string) string {
	const room = 30 // keeps the name within 63 characters
	short, _, _ := strings.Cut(node, ".")
	sum := sha256.Sum256([]byte(node + "/" + attempt))
	return fmt.Sprintf("shturval-%s-%s-%x", action, short[:min(len(short), room)], sum[:4])
}

// Pod returns the pod that runs an action on a node.
func (t Template) Pod(action hosttask.Action, n kubeadm.Node, attempt string) (*corev1.Pod, error) {
	programs, ok := t.Kubernetes.Programs[n.Platform]
	if !ok {
		return nil, &report.Problem{Reason: v1.ReasonPlatformMissing, Message: fmt.Sprintf(
			"node %s is %s, for which the release has no Kubernetes binaries; remove the node", n.Name, n.Platform)}
	}
	task := hosttask.Task{
		Action: action, Attempt: attempt, Node: n.Name, Version: t.Kubernetes.Version,
		Repository: t.Channel.Repository, PlainHTTP: t.Channel.PlainHTTP, CA: t.Channel.CABundle,
		ProgramsPath: programs.Path, Programs: programs.Digest, Images: t.Rollout.Config.Images(t.Kubernetes, n),
		First:      action == hosttask.ControlPlane && (t.First || t.Rollout.First()),
		SkipTrial:  action == hosttask.Prepare && t.SkipTrial,
		PatchesDir: t.Settings.PatchesDir, IgnorePreflightErrors: t.Settings.IgnorePreflightErrors,
	}
	if action == hosttask.Prepare || action == hosttask.Kubelet {
		t.addHost(&task, n)
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1.Namespace, Name: Name(action, n.Name, attempt),
			Labels: map[string]string{"app.kubernetes.io/name": v1.Name, ActionLabel: string(action)},
		},
		// The pod needs neither the scheduler, the pod network, cluster DNS nor the API server.
		Spec: corev1.PodSpec{
			NodeName:                     n.Name,
			HostNetwork:                  true,
			HostPID:                      true,
			DNSPolicy:                    corev1.DNSDefault,
			RestartPolicy:                corev1.RestartPolicyNever,
			PriorityClassName:            "system-node-critical",
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			Containers:                   []corev1.Container{t.container(task)},
		},
	}
	if t.Channel.PullSecret != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: t.Channel.PullSecret}}
	}
	return pod, nil
}

// addHost gives a task the host changes that its node lacks.
func (t Template) addHost(task *hosttask.Task, n kubeadm.Node) {
	task.KeepKubelet = !t.Rollout.KubeletBehind(n)
	changes, lacks := t.Kubernetes.Host, t.Rollout.HostLacks(n)
	if changes == nil {
		return
	}
	for _, c := range changes.Components {
		if lacks[c.Name] != "" {
			task.Components = append(task.Components, hosttask.Component{Name: c.Name, Version: c.Version, Files: c.Programs[n.Platform].Digest})
		}
	}
	if lacks[kubeadm.HostRelease] == "" {
		return
	}
	if task.Release, task.Reboot = changes.Release, changes.Reboot; changes.Script != nil {
		task.Script = changes.Script.Digest
	}
}

func (t Template) container(task hosttask.Task) corev1.Container {
	c := corev1.Container{
		Name:                     "host",
		Image:                    t.Image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Args:                     []string{"host"},
		SecurityContext:          &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	for _, arg := range task.Args() {
		// The kubelet would expand $(NAME), and the environment holds credentials.
		c.Args = append(c.Args, strings.ReplaceAll(arg, "$", "$$"))
	}
	if t.Channel.PullSecret != "" {
		c.Env = []corev1.EnvVar{{Name: hosttask.CredentialsVariable, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: t.Channel.PullSecret},
				Key:                  corev1.DockerConfigJsonKey,
			},
		}}}
	}
	return c
}

// Create creates a node pod that goes away with its owner. An admission policy's refusal is a *report.Problem.
func Create(ctx context.Context, c client.Client, pod *corev1.Pod, owner client.Object, options ...client.CreateOption) error {
	if err := controllerutil.SetControllerReference(owner, pod, c.Scheme()); err != nil {
		return err
	}
	err := client.IgnoreAlreadyExists(c.Create(ctx, pod, options...))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return &report.Problem{Reason: v1.ReasonNodePodRefused, Message: fmt.Sprintf(
			"the cluster refuses the pod that updates node %s: %v; allow privileged pods in namespace %s", pod.Spec.NodeName, err, v1.Namespace)}
	}
	if err != nil {
		return fmt.Errorf("create the pod for node %s: %w", pod.Spec.NodeName, err)
	}
	return nil
}

// InstallLabel marks the pods of stm install and their Secrets. Its value is one of the steps below.
const InstallLabel = "update.shturval.dev/install"

const (
	// InstallFetch brings the updater's image to a node that cannot pull it yet.
	InstallFetch = "fetch"
	// InstallSetUp points the node's containerd at the mirror.
	InstallSetUp = "set-up"
	// InstallProve has the kubelet pull without a pull Secret.
	InstallProve = "prove"
)
