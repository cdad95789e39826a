package pullcheck

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	removeTimeout = 10 * time.Second

	// label marks the pods. Its value says who has made them.
	label     = "update.shturval.dev/pull-check"
	byPlan    = "plan"
	byUpdater = "updater"
	byKeeper  = "redirects"
)

// runner runs short pods on nodes.
type runner struct {
	client kubernetes.Interface
	maker  string
	// owner takes the pods with it, should nobody else remove them.
	owner *v1.ShturvalUpdate
}

// errand is a pod, and how to read it.
type errand struct {
	// name begins the pod's name, and purpose ends the words "the pod that would".
	name, purpose string
	spec          corev1.PodSpec
	patience      time.Duration
	// judge returns untried while it is too early to say.
	judge func(*corev1.Pod) (result, string)
}

func (r runner) pod(node string, e errand) *corev1.Pod {
	pod := &corev1.Pod{Spec: e.spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: v1.Namespace, GenerateName: "shturval-" + e.name + "-",
		Labels:          map[string]string{"app.kubernetes.io/name": v1.Name, label: r.maker},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1.GroupVersion.String(), Kind: "ShturvalUpdate", Name: r.owner.Name, UID: r.owner.UID}},
	}}
	s := &pod.Spec
	s.NodeName, s.RestartPolicy, s.Tolerations = node, corev1.RestartPolicyNever, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	// Admission would add the pull Secrets that somebody has given the default account.
	s.ServiceAccountName, s.AutomountServiceAccountToken, s.EnableServiceLinks = v1.Name, new(false), new(false)
	s.ActiveDeadlineSeconds = new(int64(2 * e.patience / time.Second))
	return pod
}

// send runs an errand on a node, and removes its pod.
func (r runner) send(ctx context.Context, node string, e errand) (outcome result, message string) {
	if err := ctx.Err(); err != nil {
		return untried, err.Error()
	}
	pods := r.client.CoreV1().Pods(v1.Namespace)
	// A request that is cut off may still create the pod, whose name would then be unknown.
	pod, err := pods.Create(context.WithoutCancel(ctx), r.pod(node, e), metav1.CreateOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return refused, fmt.Sprintf("the cluster refuses the pod that would %s: %v", e.purpose, err)
	} else if err != nil {
		return untried, err.Error()
	}
	defer r.remove(ctx, pod.Name)
	waiting, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	pause := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Steps: 10, Cap: time.Second}.DelayFunc()
	err = pause.Until(waiting, false, true, func(ctx context.Context) (bool, error) {
		seen, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			outcome, message = e.judge(seen)
		}
		return outcome != untried, err
	})
	switch {
	case err == nil:
		return outcome, message
	case ctx.Err() == nil && waiting.Err() != nil:
		return slow, strings.TrimSuffix(fmt.Sprintf("the pod that would %s has not answered within %s: %s", e.purpose, e.patience, r.lastWarning(ctx, pod)), ": ")
	}
	return untried, err.Error()
}

// lastWarning finds what only an event tells, such as a sandbox image that cannot be pulled.
func (r runner) lastWarning(ctx context.Context, pod *corev1.Pod) string {
	events, err := r.client.CoreV1().Events(v1.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}

// remove insists for a while, as the next round, which would find the pod, may be a month away.
func (r runner) remove(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := r.client.CoreV1().Pods(v1.Namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), nil
	})
}

// removeLeftovers is for a process that was killed. The updater calls it while it runs no pod of this maker's, but plans may run side by side.
func (r runner) removeLeftovers(ctx context.Context) {
	pods, err := r.client.CoreV1().Pods(v1.Namespace).List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		deadline := pod.Spec.ActiveDeadlineSeconds
		if r.maker != byPlan && pod.Labels[label] == r.maker || deadline == nil || time.Since(pod.CreationTimestamp.Time).Seconds() > float64(*deadline) {
			r.remove(ctx, pod.Name)
		}
	}
}
