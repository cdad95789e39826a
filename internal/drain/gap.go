package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/workload"
)

// census counts a namespace's ready pods, by controller and node.
type census map[types.UID]map[string]int

func (c census) add(pod *corev1.Pod) {
	uid := controllerUID(pod)
	if ref, member := workload.Of(pod); !member || workload.PerNode(ref) || !ready(pod) || pod.DeletionTimestamp != nil {
		return
	} else if c[uid] == nil {
		c[uid] = map[string]int{}
	}
	c[uid][pod.Spec.NodeName]++
}

// of returns how many members of a pod's workload are ready on its node, and in all.
func (c census) of(pod *corev1.Pod, l lineage) (here, all int) {
	controllers := []types.UID{controllerUID(pod)}
	if l.deployment != nil {
		controllers = nil
		for _, set := range l.ownSets() {
			controllers = append(controllers, set.UID)
		}
	}
	for _, uid := range controllers {
		here += c[uid][pod.Spec.NodeName]
		for _, n := range c[uid] {
			all += n
		}
	}
	return here, all
}

// leavesGap is true for a ready member that goes before its replacement is there.
func (p Prospect) leavesGap(pod *corev1.Pod) bool {
	_, member := p.verdict.owner(pod)
	return member && p.Fate == Evict && ready(pod) && pod.DeletionTimestamp == nil
}

// foreseeGap tells where a workload loses its only member, or several at once.
func (r *reader) foreseeGap(ctx context.Context, pod *corev1.Pod, p *Prospect, c census) error {
	here, all := c.of(pod, p.verdict.lineage)
	if all == 1 {
		p.remark(v1.ReasonWhollyDown, p.Workload, "it will be down for a moment: it has one ready pod, and "+p.Why)
	}
	if here < 2 {
		return nil
	}
	if pinned, err := r.pinned(ctx, pod); err != nil || !pinned {
		return err
	}
	list, err := r.in(ctx, pod.Namespace).budgets()
	if err != nil {
		return fmt.Errorf("list PodDisruptionBudgets: %w", err)
	}
	why := fmt.Sprintf("%d of its %d ready pods can run only on node %s", here, all, pod.Spec.NodeName)
	switch budgets := budgetsOver(list.Items, pod); {
	case len(budgets) == 1 && int(budgets[0].Status.DisruptionsAllowed) < here && operatorOf(budgets[0], pod) == "":
		name := pod.Namespace + "/" + budgets[0].Name
		p.Fate, p.object, p.reason = Block, "PodDisruptionBudget "+name, v1.ReasonBudgetExhausted
		p.Why = fmt.Sprintf("the budget %s lets %d of the pods of %s go, and %s", name, budgets[0].Status.DisruptionsAllowed, p.Workload, why)
		p.Remedy = "move some to other nodes, or loosen the budget"
	case here == all:
		p.remark(v1.ReasonWhollyDown, p.Workload, "it will be down while its node is out: "+why)
	default:
		p.remark(v1.ReasonDownTogether, p.Workload, why+", and will be down together")
	}
	return nil
}
