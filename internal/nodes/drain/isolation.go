package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// requiredRetry is the pause after a failed isolation of a workload that must not be evicted without one.
const requiredRetry = time.Minute

// beginIsolation isolates a pod once its Deployment has room for that.
func (p *pass) beginIsolation(ctx context.Context, pod *corev1.Pod, v verdict) (result outcome, err error) {
	if failure, failed := p.noted(v.workload(pod), v1.ReasonIsolationFailed); failed && !v.required {
		return due, nil
	} else if failed && p.Now.Sub(failure.Time.Time) < requiredRetry {
		return refused("requires isolation, and that has failed: " + failure.Message), nil
	}
	deadline := p.deadline(v)
	if !deadline.After(p.Now) {
		p.note(pod, v.workload(pod), v1.ReasonNotIsolated, "it is evicted without a replacement first, as the drain is about to use force")
		return due, nil
	}
	// A pod that serves nobody needs a replacement only if its PDB says so. And where evictions
	// are refused for another cause, a replacement would be started for nothing.
	if answer := p.ask(ctx, pod, p.serves(pod)); answer.refusal != "" && !answer.byBudget {
		return answer.outcome(), nil
	} else if answer.refusal == "" && !p.serves(pod) {
		return leaving, nil
	}
	if p.serves(pod) && !steady(pod, p.Now) {
		return waiting("waits, as it has only just restarted"), nil
	}
	if v.rolling() {
		return waiting("waits for the rollout of its Deployment"), nil
	}
	result = leaving
	err = p.withReplicas(ctx, v.lineage, pod, p.Now, p.Settle, func(f replicaPods, pod *corev1.Pod) error {
		// A sibling may have been put back just now, which makes room and is no cause to try again.
		failure, _ := p.noted(v.workload(pod), v1.ReasonIsolationFailed)
		if result = waiting("waits for its turn within the maxSurge of its Deployment"); !f.hasRoom() || controllerUID(pod) != v.set.UID || failure.Time.Time.Equal(p.Now) {
			return nil
		}
		result = waiting("is isolated, and waits for its replacement")
		if of, _ := v.owner(pod); f.mayGather(pod) && p.serves(pod) {
			if err := p.rememberSpread(ctx, of, p.Now); err != nil {
				return err
			}
		}
		return p.isolate(ctx, pod, mark{
			ReplicaSet: v.set.UID, Deployment: v.deployment.UID, Drain: p.ID, Serving: f.serving(), Newest: f.newest(), Since: p.Now, Deadline: deadline,
		})
	})
	if apierrors.IsForbidden(err) && !report.LacksPermission(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		p.note(pod, v.workload(pod), v1.ReasonIsolationFailed, "the cluster refuses it: "+err.Error())
		return waiting("cannot be isolated: " + err.Error()), nil
	}
	return result, err
}

func (p *pass) deadline(v verdict) time.Time {
	deadline := p.Now.Add(cmp.Or(p.IsolationTimeout, min(time.Duration(*v.deployment.Spec.ProgressDeadlineSeconds)*time.Second, p.Timeout/2)))
	if latest := p.Started.Add(p.unforced()); p.Force && !v.required && latest.Before(deadline) {
		return latest
	}
	return deadline
}

// followIsolation evicts an isolated pod once it is replaced, keeps it where its replacement does not work, or puts it back at its deadline.
func (p *pass) followIsolation(ctx context.Context, pod *corev1.Pod, v verdict) (result outcome, err error) {
	if v.deployment == nil {
		return leaving, p.putBack(ctx, replicaPods{lineage: v.lineage}, pod)
	}
	result = leaving
	err = p.withReplicas(ctx, v.lineage, pod, p.Now, p.Settle, func(f replicaPods, pod *corev1.Pod) error {
		m, isolated := markOf(pod)
		why, hopeless := f.trouble(pod)
		if !isolated {
			return nil
		} else if f.covers(pod) {
			answer := p.ask(ctx, pod, false)
			if answer.refusal == "" {
				return nil
			} else if f.outdated() {
				return p.putBack(ctx, f, pod)
			}
			why, hopeless = "even with a replacement it cannot be evicted: "+answer.refusal, false
		} else if settled, err := p.weigh(ctx, f, pod, v); err != nil || settled.cause != "" {
			result = settled
			return err
		} else if !v.required && f.started(pod) == nil && slices.ContainsFunc(f.owned, unschedulable) {
			// Another replacement may have taken the last place.
			nowhere, err := p.nowhereElse(ctx, pod, v.lineage)
			if err != nil {
				return err
			}
			hopeless = hopeless || nowhere != ""
		}
		if result = waiting("is isolated; " + why); !hopeless && p.Now.Before(m.Deadline) {
			return nil
		}
		if f.outdated() {
			result = due
			return nil
		}
		result = waiting("was put back; " + why)
		p.note(pod, v.workload(pod), v1.ReasonIsolationFailed, fmt.Sprintf("after %s, %s", p.Now.Sub(m.Since).Round(time.Second), why))
		return p.putBack(ctx, f, pod)
	})
	return result, err
}

// selects is false for a selector that is absent or not valid, as it is for the eviction API.
func selects(s *metav1.LabelSelector, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(s)
	return err == nil && selector.Matches(set)
}

func selectorsOf(policy networkingv1.NetworkPolicySpec) []*metav1.LabelSelector {
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Egress {
		peers = append(peers, rule.To...)
	}
	selectors := []*metav1.LabelSelector{&policy.PodSelector}
	for _, peer := range peers {
		selectors = append(selectors, peer.PodSelector)
	}
	return selectors
}
