package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

const (
	startTimeout = 5 * time.Minute
	podTimeout   = 15 * time.Minute
)

// stuckError means that a pod's container never ran. pull is true if its image was the cause.
type stuckError struct {
	message string
	pull    bool
}

func (e stuckError) Error() string { return e.message }

// newPod needs neither the scheduler, the pod network, cluster DNS nor the API server.
func newPod(step, node string, container corev1.Container) *corev1.Pod {
	container.Name, container.TerminationMessagePolicy = step, corev1.TerminationMessageFallbackToLogsOnError
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1.Namespace, Name: "shturval-" + step + "-" + rand.String(8),
			Labels: map[string]string{"app.kubernetes.io/name": v1.Name, nodepod.InstallLabel: step},
		},
		Spec: corev1.PodSpec{
			NodeName:                     node,
			HostNetwork:                  true,
			DNSPolicy:                    corev1.DNSDefault,
			RestartPolicy:                corev1.RestartPolicyNever,
			PriorityClassName:            "system-node-critical",
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			Containers:                   []corev1.Container{container},
		},
	}
}

func newPrivilegedPod(step, node string, container corev1.Container) *corev1.Pod {
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))}
	pod := newPod(step, node, container)
	pod.Spec.HostPID = true
	return pod
}

// run runs a pod, with a Secret of the same name if there is data for one, and returns its last words. It removes both.
func (p *Plan) run(ctx context.Context, pod *corev1.Pod, data map[string]string) (string, error) {
	objects := []client.Object{pod}
	if data != nil {
		objects = []client.Object{&corev1.Secret{ObjectMeta: *pod.ObjectMeta.DeepCopy(), StringData: data}, pod}
	}
	for _, object := range objects {
		// What stays behind all the same goes at the next run.
		defer func() { _ = p.cluster.Delete(context.WithoutCancel(ctx), object) }()
		if err := p.cluster.Create(ctx, object); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return "", fmt.Errorf("the cluster refuses the pod: %w; allow privileged pods in namespace %s", err, v1.Namespace)
		} else if err != nil {
			return "", fmt.Errorf("create pod %s: %w", pod.Name, err)
		}
	}
	return p.await(ctx, client.ObjectKeyFromObject(pod))
}

func (p *Plan) await(ctx context.Context, key client.ObjectKey) (message string, err error) {
	began := time.Now()
	err = wait.PollUntilContextTimeout(ctx, admin.Poll, podTimeout, false, func(ctx context.Context) (bool, error) {
		pod := &corev1.Pod{}
		// The API server may be away for a moment while its node's containerd restarts.
		if err := p.cluster.Get(ctx, key, pod); err != nil {
			if apierrors.IsNotFound(err) {
				return false, err
			}
			return false, nil
		}
		state := nodepod.StateOf(pod)
		switch message = state.Message; {
		case state.Phase == nodepod.Failed || state.Phase == nodepod.Lost:
			return false, errors.New(cmp.Or(message, "the pod ended without a result"))
		case state.LacksImage():
			return false, stuckError{message, true}
		case pod.Status.Phase == corev1.PodPending:
			return false, p.checkStart(ctx, pod, message, time.Since(began))
		}
		return state.Phase == nodepod.Succeeded, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return "", fmt.Errorf("pod %s has not ended within %s", key.Name, podTimeout)
	}
	return message, err
}

// checkStart reads the events, as only they tell that the node cannot get its sandbox image.
func (p *Plan) checkStart(ctx context.Context, pod *corev1.Pod, message string, waited time.Duration) error {
	var events corev1.EventList
	// Without them, the time limit ends the wait.
	_ = p.cluster.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID), "reason": "FailedCreatePodSandBox"})
	for _, event := range events.Items {
		if message = event.Message; strings.Contains(message, "sandbox image") {
			return stuckError{message: message}
		}
	}
	if waited > startTimeout {
		return stuckError{message: strings.TrimSuffix(fmt.Sprintf("no pod has started within %s: %s", startTimeout, message), ": ")}
	}
	return nil
}

// preparePods removes what a killed run has left, and waits until the namespace takes pods.
func (p *Plan) preparePods(ctx context.Context) error {
	for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Secret{}} {
		if err := p.cluster.DeleteAllOf(ctx, kind, client.InNamespace(v1.Namespace), client.HasLabels{nodepod.InstallLabel}); err != nil {
			return fmt.Errorf("remove what an earlier run has left: %w", err)
		}
	}
	err := wait.PollUntilContextTimeout(ctx, admin.Poll, time.Minute, true, func(ctx context.Context) (bool, error) {
		account, err := lookUp[corev1.ServiceAccount](ctx, p.cluster, client.ObjectKey{Namespace: v1.Namespace, Name: "default"})
		return account != nil, err
	})
	if err != nil {
		return fmt.Errorf("wait for the controller manager to make the namespace's ServiceAccount: %w", err)
	}
	return nil
}
