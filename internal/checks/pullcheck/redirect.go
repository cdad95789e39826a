package pullcheck

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// Redirector is what it takes to add redirects to a node.
type Redirector struct {
	// Image is the running updater's own. It is empty if that cannot add them, or is not known.
	Image   string
	Channel v1.ShturvalUpdateChannelSpec
	// Coming is true if there is no Image, but the update will be run by an updater that adds them.
	Coming bool
}

// redirection is what has become of a node's redirects.
type redirection struct {
	nodeconfig.Redirected
	// result is pulled once the node has answered, whatever it has said.
	result  result
	message string
}

func runsContainerd(n kubeadm.Node) bool { return strings.HasPrefix(n.Runtime, "containerd://") }

// redirect runs the privileged pod. It needs no pod network, so it reaches a node that lacks its network's image.
func (r runner) redirect(ctx context.Context, n kubeadm.Node, by Redirector, names Names, dryRun bool) (done redirection) {
	if !runsContainerd(n) {
		return redirection{result: pulled}
	}
	mirror, err := registry.ParseLocation(by.Channel.Repository)
	if err != nil {
		return redirection{result: refused, message: err.Error()}
	}
	request, err := json.Marshal(nodeconfig.Redirects{Mirror: mirror, PlainHTTP: by.Channel.PlainHTTP, Registries: names.registries(), DryRun: dryRun})
	if err != nil {
		return redirection{result: refused, message: err.Error()}
	}
	e := errand{name: "redirect", purpose: "add redirects", spec: by.podSpec(string(request)), patience: patience, judge: judgeRedirect}
	if done.result, done.message = r.send(ctx, n.Name, e); done.result != pulled {
		return done
	}
	if err := json.Unmarshal([]byte(done.message), &done.Redirected); err != nil {
		return redirection{result: failed, message: fmt.Sprintf("the pod that would add redirects has answered %q", done.message)}
	}
	return redirection{Redirected: done.Redirected, result: pulled}
}

func hasImage(_, image string) bool { return image != "" }

func (by Redirector) podSpec(request string) corev1.PodSpec {
	spec := corev1.PodSpec{
		HostNetwork: true, HostPID: true, DNSPolicy: corev1.DNSDefault, PriorityClassName: "system-node-critical",
		Containers: []corev1.Container{{
			Name: "redirect", Image: by.Image, ImagePullPolicy: corev1.PullIfNotPresent, Args: []string{nodeconfig.RedirectCommand},
			// The kubelet would expand $(NAME).
			Env:                      []corev1.EnvVar{{Name: nodeconfig.RedirectsVariable, Value: strings.ReplaceAll(request, "$", "$$")}},
			SecurityContext:          &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}
	if by.Channel.PullSecret != "" {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: by.Channel.PullSecret}}
	}
	return spec
}

func judgeRedirect(pod *corev1.Pod) (result, string) {
	switch state := nodepod.StateOf(pod); {
	case state.Phase == nodepod.Succeeded:
		return pulled, state.Message
	case state.Phase == nodepod.Failed, state.Phase == nodepod.Lost, state.LacksImage():
		return failed, "the pod that would add redirects has failed: " + cmp.Or(state.Message, "it has ended without a result")
	}
	return untried, ""
}

// remedy says why the update does not give a node the redirects that it lacks, and who then must.
func (d redirection) remedy(n kubeadm.Node, lacking Names, mirror string) string {
	registries := strings.Join(lacking.registries(), ", ")
	byHand := fmt.Sprintf("make %s a mirror of %s there, for tags too", mirror, registries)
	switch {
	case !runsContainerd(n):
		return "the update changes no runtime but containerd, so " + byHand
	case d.result != pulled:
		return fmt.Sprintf("%s (stm mirror config writes the files), as %s", byHand, d.message)
	case !d.SetUp:
		return "stm install has not set this node up, so run that, or " + byHand + " (stm mirror config writes the files)"
	case slices.ContainsFunc(d.Left, func(registry string) bool { return lacking[registry] != "" }):
		return "the update leaves your own settings in containerd's certs.d alone, so " + byHand + " (stm mirror config writes the files)"
	}
	return "it has a redirect for " + registries + ", so check that in containerd's certs.d, and that the tag is in the mirror; stm install writes it anew"
}

func cannotPull(lacking Names, cause string) string {
	return fmt.Sprintf("it cannot pull %s, which a service starts under that name: %s", lacking[lacking.registries()[0]], cause)
}
