package drain

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// blip is how long a fault may last and yet pass by itself: a replacement's first pull, or a kept pod's failed probe.
const blip = time.Minute

// weigh decides on an isolated pod that is not replaced, by which of the two works. It returns no cause where the deadline decides.
func (p *pass) weigh(ctx context.Context, f replicaPods, pod *corev1.Pod, v verdict) (outcome, error) {
	m, _ := markOf(pod)
	if good := p.serves(pod) || m.Failed && !p.lost() && !failing(pod, p.Now) && p.Now.Sub(readyChanged(pod)) < blip; !good {
		if p.ask(ctx, pod, false).refusal == "" {
			return leaving, nil
		}
		return outcome{}, nil
	}
	// One that requires isolation is put back and tried again, and never evicted.
	if p.Force && !p.SpareServing || v.required || operands.OptedOut(pod.Annotations, v.deployment.Annotations) {
		return outcome{}, nil
	}
	expired, replacement := !p.Now.Before(m.Deadline), f.started(pod)
	if !m.Failed {
		if replacement == nil || !expired && !failing(replacement, p.Now) {
			return outcome{}, nil
		}
		m.Failed = true
		if err := p.isolate(ctx, pod, m); err != nil {
			return outcome{}, err
		}
	}
	why, _ := f.trouble(pod)
	if replacement != nil {
		why = "the replacement " + replacement.Name + " " + holdUp(replacement)
	}
	if !expired && (p.Now.Sub(m.Since) < blip || replacement == nil || !failing(replacement, p.Now) && !p.hasKept(pod, v)) {
		return waiting("is isolated; " + why), nil
	}
	p.note(pod, v.workload(pod), v1.ReasonReplacementFailed, fmt.Sprintf("pod %s is kept, as %s", pod.Name, why))
	return outcome{rank: rankKept, cause: fmt.Sprintf("is kept, as new pods of %s do not work: %s", v.workload(pod), why)}, nil
}

func (p *pass) hasKept(pod *corev1.Pod, v verdict) bool {
	_, kept := p.noted(v.workload(pod), v1.ReasonReplacementFailed)
	return kept
}
