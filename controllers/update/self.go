package update

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

func (o *observer) readUpdater(ctx context.Context, src *source.Source, s *snapshot, h *hop) error {
	steps, err := h.work(s.update).Updater(o.self.HelmRelease, h.Digest, src.Spec.PullSecret)
	if err != nil || len(steps) == 0 {
		return err
	}
	if err := o.readJobs(ctx, s, h, steps, upgrading); err != nil || !h.jobs[0].Done {
		return err
	}
	var pods corev1.PodList
	if err := o.live.List(ctx, &pods, client.InNamespace(v1.Namespace), client.MatchingLabels{"app.kubernetes.io/name": v1.Name, "app.kubernetes.io/component": "controller"}); err != nil {
		return fmt.Errorf("list the updater's pods: %w", err)
	}
	h.updaterPods = pods.Items
	return nil
}

// updateSelf upgrades the updater's own Helm release. The stage is complete only when the leader is the pod
// that this release has stamped, and has found the Helm revision settled. So the old updater never goes on.
func (p *planner) updateSelf() (progress, error) {
	if len(p.hop.jobs) == 0 {
		return skipped("The release has no updater"), nil
	}
	next := p.runJobs(upgrading)
	switch j := p.hop.jobs[0]; {
	case next.state == v1.StageRunning && j.Err == nil:
		return running("Upgrading the updater's chart to " + j.step.Chart.Version), nil
	case !j.Done || j.Result.Left != "":
	case j.Result.Values[helm.StampValue] != p.self.ReleaseDigest:
		return p.awaitSuccessor(), nil
	case j.Result.Changed:
		next.message = "Updater " + p.self.Version + " is running"
	}
	return next, nil
}

func (p *planner) awaitSuccessor() progress {
	var detail string
	for _, pod := range p.hop.updaterPods {
		if trouble := podTrouble(&pod); trouble != "" && pod.Name != p.self.Pod {
			detail = fmt.Sprintf(": pod %s: %s", pod.Name, trouble)
		}
	}
	if timeout := p.update.Spec.HelmTimeout.Duration; p.now.Sub(p.record.Stage().StartTime.Time) >= timeout {
		return failed(v1.ReasonUpdaterNotStarted, fmt.Sprintf(
			"The new updater has not taken over after %s%s. The old one keeps running; fix the cause, or choose a later version", timeout, detail))
	}
	return running("Waiting for the new updater to take over" + detail)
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
