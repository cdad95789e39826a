package pullcheck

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
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	patience      = 2 * time.Minute
	removeTimeout = 10 * time.Second
	nobody        = 65532
)

// pullErrors are the kubelet's reasons for a container whose image it has not got.
var pullErrors = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed"}

// pod has no pull Secret, as services and static pods get none. It has no priority either, and so displaces no other pod.
func (r round) pod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1.Namespace, GenerateName: "shturval-pull-",
			Labels:          map[string]string{"app.kubernetes.io/name": v1.Name, label: r.maker},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1.GroupVersion.String(), Kind: "ShturvalUpdate", Name: r.Owner.Name, UID: r.Owner.UID}},
		},
		Spec: corev1.PodSpec{
			NodeName:      node,
			RestartPolicy: corev1.RestartPolicyNever,
			Tolerations:   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			// Admission would add the pull Secrets that somebody has given the default account.
			ServiceAccountName:           v1.Name,
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			ActiveDeadlineSeconds:        new(int64(2 * patience / time.Second)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: "pull", Image: r.Image, ImagePullPolicy: corev1.PullAlways, Args: []string{"--version"},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

func (r round) try(ctx context.Context, node string) (outcome result, message string) {
	if err := ctx.Err(); err != nil {
		return untried, err.Error()
	}
	pods := r.client.CoreV1().Pods(v1.Namespace)
	// A request that is cut off may still create the pod, whose name would then be unknown.
	pod, err := pods.Create(context.WithoutCancel(ctx), r.pod(node), metav1.CreateOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return refused, "the cluster refuses the pod that would try a pull: " + err.Error()
	} else if err != nil {
		return untried, err.Error()
	}
	defer r.remove(ctx, pod.Name)
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pause := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Steps: 10, Cap: time.Second}.DelayFunc()
	err = pause.Until(patient, false, true, func(ctx context.Context) (bool, error) {
		seen, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			outcome, message = judge(seen)
		}
		return outcome != untried, err
	})
	switch {
	case err == nil:
		return outcome, message
	case ctx.Err() == nil && patient.Err() != nil:
		return failed, strings.TrimSuffix(fmt.Sprintf("it has not pulled %s within %s: %s", r.Image, patience, r.lastWarning(ctx, pod)), ": ")
	}
	return untried, err.Error()
}

// judge asks only whether the image has come, and not whether its program runs.
func judge(pod *corev1.Pod) (result, string) {
	for _, c := range pod.Status.ContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil && slices.Contains(pullErrors, waiting.Reason) {
			return failed, "it cannot pull from the mirror: " + cmp.Or(waiting.Message, waiting.Reason)
		} else if c.ImageID != "" || c.State.Running != nil || waiting != nil && strings.HasPrefix(waiting.Reason, "CreateContainer") {
			return pulled, ""
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return refused, "its kubelet does not run the pod that would try a pull: " + cmp.Or(pod.Status.Message, pod.Status.Reason)
	}
	return untried, ""
}

// lastWarning finds what only an event tells, such as a sandbox image that cannot be pulled.
func (r round) lastWarning(ctx context.Context, pod *corev1.Pod) string {
	events, err := r.client.CoreV1().Events(v1.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}

// remove insists for a while, as the next round, which would find the pod, may be a month away.
func (r round) remove(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := r.client.CoreV1().Pods(v1.Namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), nil
	})
}
