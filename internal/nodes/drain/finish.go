package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

const (
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"

	// shortReprieve lets a brief task end, and costs little where a pod never does.
	shortReprieve = 30 * time.Second
)

// reprieve is the time that a pod gets to finish by itself. It is zero for most pods.
type reprieve struct {
	// limit counts from the cordon.
	limit       time.Duration
	reason, why string
}

func startOf(pod *corev1.Pod) time.Time {
	return cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time
}

func (r *reader) reprieveOf(ctx context.Context, pod *corev1.Pod, o Options, now time.Time) (reprieve, error) {
	limit := o.Timeout
	if o.Force {
		limit = o.unforced()
	}
	if isIsolated(pod) || failing(pod, now) || pod.DeletionTimestamp != nil {
		return reprieve{}, nil
	}
	if mark := protection(pod, now); mark != "" {
		return reprieve{limit: limit, reason: v1.ReasonDoNotDisrupt, why: "it has the annotation " + mark}, nil
	}
	ref := metav1.GetControllerOfNoCopy(pod)
	if _, isReplica := workload.Of(pod); isReplica || ref == nil || pod.Annotations[safeToEvict] == "true" || operands.OptedOut(pod.Annotations) {
		return reprieve{}, nil
	}
	running := reprieve{limit: limit, reason: v1.ReasonJobRunning, why: "it is running, and an eviction would cost its progress"}
	if ref.APIVersion != "batch/v1" || ref.Kind != "Job" {
		// Only a deadline tells a pipeline's step from an operator's pod that never ends, such as Longhorn's instance manager.
		if pod.Spec.ActiveDeadlineSeconds == nil {
			running.limit = min(limit, shortReprieve)
		}
		return running, nil
	}
	jobs, err := r.in(ctx, pod.Namespace).jobs()
	if err != nil {
		return reprieve{}, fmt.Errorf("list Jobs: %w", err)
	}
	switch job := living(jobs.Items, ref.UID); {
	case job == nil, operands.OptedOut(job.Annotations):
		return reprieve{}, nil
	case failsOnEviction(job, pod):
		running.why = "it is running, and an eviction would fail it for good"
	}
	return running, nil
}

// protection returns the annotation that asks for the pod to be left alone, or "".
func protection(pod *corev1.Pod, now time.Time) string {
	if pod.Annotations[safeToEvict] == "false" {
		return safeToEvict + "=false"
	}
	// Karpenter also takes a duration, which counts from the pod's start.
	setting := pod.Annotations[doNotDisrupt]
	if span, err := time.ParseDuration(setting); setting == "true" || err == nil && now.Sub(startOf(pod)) < span {
		return doNotDisrupt + "=" + setting
	}
	return ""
}

// failsOnEviction is true where the Job, or the pod's index, would get no other try. An update may evict each of its active pods.
func failsOnEviction(job *batchv1.Job, pod *corev1.Pod) bool {
	if policy := job.Spec.PodFailurePolicy; policy != nil {
		if i := slices.IndexFunc(policy.Rules, matchesEviction); i >= 0 && policy.Rules[i].Action != batchv1.PodFailurePolicyActionCount {
			return policy.Rules[i].Action != batchv1.PodFailurePolicyActionIgnore
		}
	}
	failures, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]) // It is absent before the first.
	if limit := job.Spec.BackoffLimitPerIndex; limit != nil && failures >= int(*limit) {
		return true
	}
	return job.Spec.BackoffLimit != nil && job.Status.Failed+max(job.Status.Active, 1) > *job.Spec.BackoffLimit
}

// matchesEviction expects a container to end by SIGTERM or SIGKILL.
func matchesEviction(rule batchv1.PodFailurePolicyRule) bool {
	if codes := rule.OnExitCodes; codes != nil {
		in := codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn
		return slices.Contains(codes.Values, 143) == in || slices.Contains(codes.Values, 137) == in
	}
	return slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
}

// letFinish holds a pod during its reprieve. After that it is moved like any other, or a pod that never ends would stop every update.
func (p *pass) letFinish(pod *corev1.Pod, v verdict) (result outcome, holds bool) {
	name, r := v.workload(pod), v.reprieve
	if r.limit == 0 || p.lost() {
		return result, false
	}
	end := p.Started.Add(r.limit)
	if !p.Now.Before(end) {
		p.note(pod, name, v1.ReasonInterrupted, fmt.Sprintf("pod %s has not finished within %s, and is moved though %s", pod.Name, r.limit, r.why))
		return result, false
	}
	if r.limit > shortReprieve {
		p.await(name, r.why, p.Started.Add(p.Now.Sub(p.Started).Truncate(max(r.limit/20, time.Second))))
	}
	return waiting(fmt.Sprintf("may finish until %s, as %s; to go on now, delete the pod", end.UTC().Format(time.RFC3339), r.why)), true
}
