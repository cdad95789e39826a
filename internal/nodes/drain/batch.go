package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// party is the pods of one workload that leave the node without a replacement first. A pod that takes no turn is a party of its own.
type party struct {
	pods []*outcome
	// stored has no workload where no turn is taken.
	stored  storedTurn
	group   Group
	budgets []policyv1.PodDisruptionBudget
}

// evictAll evicts only if each workload can spare a replica now. A node that took one replica and then waited
// for another's turn could be waiting for a node that waits for it, as neither's pods may come back before its uncordon.
func (p *pass) evictAll(ctx context.Context, evictions []*outcome) {
	parties, owners := p.parties(evictions)
	defer p.locks.hold(owners...)()
	// What was read before the locks were taken may lack another drain's evictions.
	r := p.newReader(ctx).roll(owners...)
	r.nodes = p.nodes
	for _, pt := range parties {
		var hold outcome
		if err := p.observe(ctx, r, pt); err != nil {
			hold = tryAgain(err)
		} else if hold = p.firstHold(pt); hold.cause == "" {
			continue
		}
		for _, o := range evictions {
			o.set(outcome{rank: rankBehind, cause: "waits until " + pt.pods[0].verdict.workload(pt.pods[0].pod) + " can spare a replica"})
		}
		for _, o := range pt.pods {
			o.set(hold)
		}
		return
	}
	parallel.Do(podsInFlight, p.pinnedLast(ctx, r, parties), func(pt *party) {
		for _, o := range pt.pods {
			o.set(p.evictReplica(ctx, pt, o))
		}
	})
}

// pinnedLast holds back the replicas that are down for as long as the node is out, while others need more than this pass.
// Those may need them to start, or may never leave. A party that cannot be read is held too.
func (p *pass) pinnedLast(ctx context.Context, r roll, parties []*party) []*party {
	isReplica := func(pt *party) bool { return pt.stored.Workload.UID != "" }
	refuses := func(pt *party) bool {
		// Longhorn opens its PDB only once the pods that use its volumes have gone.
		return stateOf(budgetsOver(pt.budgets, pt.pods[0].pod)) == BudgetClosed && !strings.HasPrefix(pt.stored.Workload.APIVersion, longhorn+"/")
	}
	pinned := func(pt *party) bool {
		is, err := r.pinned(ctx, pt.pods[0].pod)
		return is || err != nil
	}
	slow := slices.IndexFunc(parties, func(pt *party) bool {
		return isReplica(pt) && (refuses(pt) || (len(pt.pods) > 1 || p.turnWait(pt, pt.pods[0].pod).cause != "") && !pinned(pt))
	})
	if slow < 0 || p.forced() {
		return parties
	}
	behind := outcome{rank: rankBehind, cause: "can run only on this node, and so waits until " + parties[slow].stored.Workload.String() + " can leave it"}
	return slices.DeleteFunc(parties, func(pt *party) bool {
		// One that has begun to leave comes back sooner if it goes on.
		later := isReplica(pt) && !p.hasTurn(pt.group) && !refuses(pt) && pinned(pt)
		for _, o := range pt.pods {
			if later {
				o.set(behind)
			}
		}
		return later
	})
}

func (p *pass) parties(evictions []*outcome) (parties []*party, owners []types.UID) {
	byOwner := map[types.UID]*party{}
	for _, o := range evictions {
		of, isReplica := o.verdict.owner(o.pod)
		if !isReplica || !p.serves(o.pod) || operands.OptedOut(o.pod.Annotations) {
			parties = append(parties, &party{pods: []*outcome{o}})
			continue
		}
		if byOwner[of.UID] == nil {
			byOwner[of.UID] = &party{stored: storedTurn{Workload: of}}
			parties, owners = append(parties, byOwner[of.UID]), append(owners, of.UID)
		}
		byOwner[of.UID].pods = append(byOwner[of.UID].pods, o)
	}
	return parties, owners
}

func (p *pass) observe(ctx context.Context, r roll, pt *party) (err error) {
	of, pod := pt.stored.Workload, pt.pods[0].pod
	if pt.budgets, err = r.budgetsIn(ctx, pod.Namespace); err != nil || of.UID == "" {
		return err
	}
	s, err := p.shapeOf(ctx, of)
	if err != nil || s.replicas == 0 || operands.OptedOut(s.annotations) {
		return err
	}
	if pt.stored, err = p.readTurn(ctx, of); err != nil {
		return err
	}
	// PDBs that are closed decide alone, unless another drain has closed them.
	if pt.stored.revision == "" && !slices.ContainsFunc(pt.pods, func(o *outcome) bool { return stateOf(budgetsOver(pt.budgets, o.pod)) != BudgetClosed }) {
		return nil
	}
	g := Group{Wanted: s.replicas, Generation: s.generation, Turn: pt.stored.Turn, Ordered: s.ordered, MinReady: s.minReady, Settle: p.Settle, Patience: p.patience(of)}
	if g.Pods, err = r.podsOf(ctx, of, s); err != nil {
		return err
	}
	if p.hasTurn(g) {
		if g.Pinned, err = r.pinned(ctx, pod); err == nil {
			g.Tied, err = r.tied(ctx, of, pod)
		}
	}
	pt.group = g
	return err
}

// hasTurn is true while a replica that this node has evicted is not back.
func (p *pass) hasTurn(g Group) bool { return g.Turn.Node == p.Node && !g.over(p.Now) }

// patience lasts until an autoscaler could have added a node. A failed isolation has waited for that already.
func (p *pass) patience(of owner) time.Duration {
	if _, waited := p.noted(of.String(), v1.ReasonIsolationFailed); waited {
		return 0
	}
	return min(cmp.Or(p.IsolationTimeout, p.Timeout/3), p.Timeout/2)
}

// firstHold returns a wait for anything but this node's own turn, which the node got along with all its others.
func (p *pass) firstHold(pt *party) outcome {
	if p.hasTurn(pt.group) {
		return outcome{}
	}
	for _, o := range pt.pods {
		if hold := p.turnWait(pt, o.pod); hold.cause != "" {
			return hold
		}
	}
	return outcome{}
}

func (p *pass) turnWait(pt *party, pod *corev1.Pod) outcome {
	g, of := &pt.group, pt.stored.Workload
	g.Budget = stateOf(budgetsOver(pt.budgets, pod))
	why := g.Wait(pod, p.Now)
	if why == "" {
		return outcome{}
	} else if !g.over(p.Now) {
		p.await(of.String(), "its replicas leave one at a time", g.Turn.Since)
	}
	return waiting(fmt.Sprintf("waits, as %s loses one replica at a time, and %s; fix that or make room, or annotate the workload with %s=%s",
		of, strings.TrimSuffix(why, "."), v1.WaitAnnotation, v1.WaitOff))
}

func (p *pass) evictReplica(ctx context.Context, pt *party, o *outcome) outcome {
	pod, g := o.pod, &pt.group
	if hold := p.turnWait(pt, pod); hold.cause != "" {
		return hold
	}
	// A closed PDB is asked all the same, as an operator may be listening for that.
	if len(g.Pods) > 1 && g.Budget != BudgetClosed {
		if err := p.writeTurn(ctx, &pt.stored, g.Take(pod, p.Now)); err != nil {
			return tryAgain(err)
		}
		g.Turn = pt.stored.Turn
	}
	answer := p.ask(ctx, pod, false)
	if !o.verdict.chosen && o.verdict.why != "" {
		p.note(pod, o.verdict.workload(pod), v1.ReasonNotIsolated, "it is evicted without a replacement first, as "+o.verdict.why)
	}
	if budgets := budgetsOver(pt.budgets, pod); answer.byBudget && len(budgets) == 1 {
		answer.refusal += aboutRefusal(budgets[0], pod)
	} else if answer.refusal == "" {
		if i := slices.IndexFunc(g.Pods, func(m *corev1.Pod) bool { return m.UID == pod.UID }); i >= 0 {
			ref, _ := workload.Of(pod)
			o.evicted = &workload.Eviction{Ref: ref, Pod: pod.Name, Ready: max(g.Turn.Ready, 1), Generation: g.Generation}
			g.Pods[i].DeletionTimestamp = &metav1.Time{Time: p.Now}
		}
	}
	return answer.outcome()
}
