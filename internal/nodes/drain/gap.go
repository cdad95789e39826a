package drain

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// readyPods counts a namespace's ready pods, by controller and node.
type readyPods struct {
	ready map[types.UID]map[string]int
	// stuck has, by controller, the first pod that fails, finds no node, or has long not been ready.
	stuck map[types.UID]string
}

func newReadyPods() *readyPods {
	return &readyPods{map[types.UID]map[string]int{}, map[types.UID]string{}}
}

func (c *readyPods) add(pod *corev1.Pod) {
	uid := controllerUID(pod)
	switch ref, isReplica := workload.Of(pod); {
	case !isReplica || workload.PerNode(ref) || pod.DeletionTimestamp != nil:
	case podutils.IsPodReady(pod) && c.ready[uid] == nil:
		c.ready[uid] = map[string]int{pod.Spec.NodeName: 1}
	case podutils.IsPodReady(pod):
		c.ready[uid][pod.Spec.NodeName]++
	case (failing(pod, time.Now()) || unschedulable(pod) || time.Since(readyChanged(pod)) >= transit) && (c.stuck[uid] == "" || comesBefore(pod.Name, c.stuck[uid])):
		c.stuck[uid] = pod.Name
	}
}

// of returns how many replicas of a pod's workload are ready on its node, and in all.
func (c *readyPods) of(pod *corev1.Pod, l lineage) (here, all int) {
	controllers := []types.UID{controllerUID(pod)}
	if l.deployment != nil {
		controllers = nil
		for _, set := range l.ownSets() {
			controllers = append(controllers, set.UID)
		}
	}
	for _, uid := range controllers {
		here += c.ready[uid][pod.Spec.NodeName]
		for _, n := range c.ready[uid] {
			all += n
		}
	}
	return here, all
}

// leavesGap is true for a ready replica that goes before its replacement is there.
func (p Prospect) leavesGap(pod *corev1.Pod) bool {
	_, isReplica := p.verdict.owner(pod)
	return isReplica && p.Action == Evict && podutils.IsPodReady(pod) && pod.DeletionTimestamp == nil
}

// dryRunGap tells where a workload loses its only replica, or several at once.
func (r *reader) dryRunGap(ctx context.Context, pod *corev1.Pod, p *Prospect, c *readyPods) error {
	of, _ := p.verdict.owner(pod)
	if stuck := c.stuck[of.UID]; stuck != "" && of.Kind == "StatefulSet" && comesBefore(stuck, pod.Name) && !operands.OptedOut(pod.Annotations) {
		if s, err := r.shapeOf(ctx, of); err != nil {
			return err
		} else if s.ordered && !operands.OptedOut(s.annotations) {
			p.Action, p.object, p.reason = Block, p.Workload, v1.ReasonWouldNotReturn
			p.Why = fmt.Sprintf("it creates its pods in order, so %s would not come back while %s is not ready", pod.Name, stuck)
			p.Remedy = fmt.Sprintf("fix %s, or accept the loss with the annotation %s=%s", stuck, v1.WaitAnnotation, v1.WaitOff)
			return nil
		}
	}
	here, all := c.of(pod, p.verdict.lineage)
	if all == 1 {
		p.remark(v1.ReasonWhollyDown, p.Workload, "it will be down for a moment: it has one ready pod, and "+p.Why)
	}
	if here < 2 {
		return nil
	}
	pinned, pinnedErr := r.pinned(ctx, pod)
	tied, tiedErr := r.tied(ctx, of, pod)
	if err := cmp.Or(pinnedErr, tiedErr); err != nil || !pinned && !tied {
		return err
	}
	pdbs, err := r.budgetsIn(ctx, pod.Namespace)
	if err != nil {
		return err
	}
	why := fmt.Sprintf("%d of its %d ready pods can run only on node %s", here, all, pod.Spec.NodeName)
	if !pinned {
		why = fmt.Sprintf("%d of its %d ready pods share a volume that only one node can have", here, all)
	}
	switch budgets := budgetsOver(pdbs, pod); {
	case len(budgets) == 1 && int(budgets[0].Status.DisruptionsAllowed) < here && operatorOf(budgets[0], pod) == "":
		name := pod.Namespace + "/" + budgets[0].Name
		p.Action, p.object, p.reason = Block, "PodDisruptionBudget "+name, v1.ReasonBudgetExhausted
		p.Why = fmt.Sprintf("the PDB %s lets %d of the pods of %s go, and %s", name, budgets[0].Status.DisruptionsAllowed, p.Workload, why)
		p.Remedy = "move some to other nodes, or loosen the PDB"
	case here == all && !pinned:
		p.remark(v1.ReasonWhollyDown, p.Workload, "it will be down for a moment: "+why)
	case here == all:
		p.remark(v1.ReasonWhollyDown, p.Workload, "it will be down while its node is out: "+why)
	default:
		p.remark(v1.ReasonDownTogether, p.Workload, why+", and will be down together")
	}
	return nil
}

// dryRunCordon is for work that should return the node to service, which an administrator's cordon prevents.
func (r *reader) dryRunCordon(ctx context.Context, pod *corev1.Pod, p *Prospect) error {
	if pinned, err := r.pinned(ctx, pod); err != nil || !pinned || p.Action == Block {
		return err
	}
	p.Action, p.object, p.reason = Block, p.Workload, v1.ReasonWouldNotReturn
	p.Why = fmt.Sprintf("its pod %s can run only on node %s, and would not come back while an administrator's cordon is on that", pod.Name, pod.Spec.NodeName)
	p.Remedy = "kubectl uncordon " + pod.Spec.NodeName
	return nil
}
