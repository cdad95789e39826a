package update

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

// updateSelf upgrades the updater's own Helm release. The stage is complete only when the leader is the pod
// that this release has stamped, and has found the Helm revision settled. So the old updater never goes on.
func (r *reconciler) updateSelf(ctx context.Context, h hop, started time.Time) (progress, error) {
	steps, err := h.work().Updater(r.self.HelmRelease, h.Digest, h.source.Spec.PullSecret)
	if err != nil || len(steps) == 0 {
		return progress{state: v1.StageSkipped, message: "The release has no updater"}, err
	}
	jobs := r.jobsFor(h, steps)
	p, err := r.runJobs(ctx, h, jobs, upgrading)
	switch result := jobs[0].Result; {
	case err != nil:
		return p, err
	case p.state == v1.StageRunning && jobs[0].Err == nil:
		return running("Upgrading the updater's chart to " + steps[0].Chart.Version), nil
	case !jobs[0].Done || result.Left != "":
		return p, nil
	case result.Values[helm.StampValue] != r.self.ReleaseDigest:
		return r.awaitSuccessor(ctx, h, started)
	case result.Changed:
		p.message = "Updater " + r.self.Version + " is running"
	}
	return p, nil
}

func (r *reconciler) awaitSuccessor(ctx context.Context, h hop, started time.Time) (progress, error) {
	var pods corev1.PodList
	err := r.client.List(ctx, &pods, client.InNamespace(v1.Namespace),
		client.MatchingLabels{"app.kubernetes.io/name": v1.Name, "app.kubernetes.io/component": "controller"})
	if err != nil {
		return progress{}, fmt.Errorf("list the updater's pods: %w", err)
	}
	var detail string
	for _, pod := range pods.Items {
		if trouble := podTrouble(&pod); trouble != "" && pod.Name != r.self.Pod {
			detail = fmt.Sprintf(": pod %s: %s", pod.Name, trouble)
		}
	}
	if timeout := h.update.Spec.HelmTimeout.Duration; r.clock.Since(started) >= timeout {
		return failed(v1.ReasonUpdaterNotStarted, fmt.Sprintf(
			"The new updater has not taken over after %s%s. The old one keeps running; fix the cause, or choose a later version", timeout, detail)), nil
	}
	return running("Waiting for the new updater to take over" + detail), nil
}

func podTrouble(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			return strings.Trim(waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message
		}
	}
	return ""
}
