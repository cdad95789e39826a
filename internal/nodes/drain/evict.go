package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const evictionTimeout = 15 * time.Second

// answer is that of the eviction API. Without a refusal, the pod is gone or going.
type answer struct {
	refusal  string
	byBudget bool
}

func (a answer) outcome() outcome {
	if a.refusal == "" {
		return leaving
	}
	return refused("cannot be evicted: " + a.refusal)
}

// deletion spares a StatefulSet's pod that is back under the same name, on another node.
func deletion(pod *corev1.Pod, grace time.Duration) *metav1.DeleteOptions {
	options := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	if grace > 0 {
		options.GracePeriodSeconds = new(int64(grace / time.Second))
	}
	return options
}

func gone(err error) bool {
	return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}

func (d Drainer) askEviction(ctx context.Context, pod *corev1.Pod, grace time.Duration, dryRun bool) answer {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: deletion(pod, grace)}
	// By default the client would sleep through ten Retry-After answers.
	request := d.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).Timeout(evictionTimeout)
	if dryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	// An eviction that is cut off, as when the updater evicts itself, uses up the pod's PDB for two minutes and leaves the pod.
	err := request.Body(eviction).Do(context.WithoutCancel(ctx)).Error()
	if gone(err) {
		return answer{}
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return answer{cause.Message, true}
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok:
		return answer{refusal: err.Error()}
	// A webhook with side effects refuses every dry run, and so says nothing about the eviction.
	case dryRun && apierrors.IsBadRequest(err) && strings.Contains(status.ErrStatus.Message, "does not support dry run"):
		return answer{}
	}
	return answer{refusal: status.ErrStatus.Message}
}

func (d Drainer) delete(ctx context.Context, pod *corev1.Pod, grace time.Duration) error {
	if err := d.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *deletion(pod, grace)); !gone(err) {
		return fmt.Errorf("delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

func (p *pass) forced() bool { return p.Force && p.Now.Sub(p.Started) >= p.Timeout }

// spared says why force stops short of a pod, with the remedy, or returns "". Such a pod is evicted like any other.
func (p *pass) spared(pod *corev1.Pod) string {
	switch {
	// A storage system's PDB may be all that guards the last copy on the host's disk.
	case p.SpareHostData && !p.volumesMayGo && writesToHost(pod):
		return "it is not forced, as it writes to the host; if that data may go, annotate the node with " + v1.AllowVolumeLossAnnotation + "=true"
	case p.SpareServing && p.serves(pod):
		return "it is not forced, as it still serves; delete it, or set autoRepair.forceDrainAfter"
	}
	return ""
}

func writesToHost(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return !m.ReadOnly && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name && v.HostPath != nil })
		})
	})
}
