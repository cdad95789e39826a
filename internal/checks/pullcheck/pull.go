package pullcheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	// patience is for each image.
	patience = 2 * time.Minute
	nobody   = 65532
)

// pullErrors are the kubelet's reasons for a container whose image it has not got.
var pullErrors = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed"}

// pulling has no pull Secret, as services and static pods get none. It has no priority either, and so displaces no other pod.
func pulling(containers ...corev1.Container) errand {
	for i := range containers {
		containers[i].ImagePullPolicy = corev1.PullAlways
		containers[i].SecurityContext = &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}
	}
	return errand{name: "pull", purpose: "try a pull", patience: time.Duration(len(containers)) * patience, judge: judge, spec: corev1.PodSpec{
		Containers: containers,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}
}

// pullUpdater tries one of the updater's images, under the mirror's own name.
func (r runner) pullUpdater(ctx context.Context, node, image string) (result, string) {
	outcome, message := r.send(ctx, node, pulling(corev1.Container{Name: "pull", Image: image, Args: []string{"--version"}}))
	if outcome == failed || outcome == slow {
		return failed, "it cannot pull from the mirror: " + message
	}
	return outcome, message
}

// pullNames tries other people's images, and returns those that have failed. None of them runs: the kubelet
// pulls a container's image before it reads its variables, and then stops at a ConfigMap that does not exist.
func (r runner) pullNames(ctx context.Context, node string, names Names) (outcome result, message string, lacking Names) {
	absent := "shturval-absent-" + string(uuid.NewUUID())
	var containers []corev1.Container
	for i, registry := range names.registries() {
		containers = append(containers, corev1.Container{
			Name: fmt.Sprintf("pull-%d", i), Image: names[registry], Command: []string{"/" + absent},
			EnvFrom: []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: absent}}}},
		})
	}
	e, lacking := pulling(containers...), Names{}
	e.judge = func(pod *corev1.Pod) (result, string) {
		outcome, message := judge(pod)
		for i, registry := range names.registries() {
			if one, _ := judgeContainer(pod, containers[i].Name); outcome == failed && one == failed {
				lacking[registry] = names[registry]
			}
		}
		return outcome, message
	}
	outcome, message = r.send(ctx, node, e)
	return outcome, message, lacking
}

// judge waits for each of our containers, and gives the first failure. Those that admission has added say nothing.
func judge(pod *corev1.Pod) (outcome result, message string) {
	outcome = pulled
	for _, c := range pod.Spec.Containers {
		if c.Name != "pull" && !strings.HasPrefix(c.Name, "pull-") {
			continue
		}
		switch one, why := judgeContainer(pod, c.Name); {
		case one == untried && pod.Status.Phase == corev1.PodFailed:
			return refused, "its kubelet does not run the pod that would try a pull: " + cmp.Or(pod.Status.Message, pod.Status.Reason)
		case one == untried:
			return untried, ""
		case outcome == pulled:
			outcome, message = one, why
		}
	}
	return outcome, message
}

// judgeContainer asks only whether the image has come, and not whether its binary runs.
func judgeContainer(pod *corev1.Pod, name string) (result, string) {
	for _, c := range pod.Status.ContainerStatuses {
		switch waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{}); {
		case c.Name != name:
		// The runtime has found the index, and the image is for other nodes.
		case strings.Contains(waiting.Message, "no match for platform"), strings.Contains(waiting.Message, "no image found in"):
			return pulled, ""
		case slices.Contains(pullErrors, waiting.Reason):
			return failed, cmp.Or(waiting.Message, waiting.Reason)
		case c.ImageID != "" || c.State.Running != nil || strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return pulled, ""
		}
	}
	return untried, ""
}
