package drain

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
)

const (
	// turnLag is how long after a turn was stored its eviction may still arrive.
	turnLag = time.Minute
	// ownerLag is how long an operator may take to create a pod.
	ownerLag = time.Minute
	// transit is how long a workload's last ready replica waits for another that is starting or stopping.
	transit = 2 * time.Minute
)

// Turn is the latest eviction of a workload's replica without a replacement first. It is stored before that eviction.
type Turn struct {
	Node  string    `json:"node,omitempty"`
	Pod   string    `json:"pod,omitempty"`
	UID   types.UID `json:"uid,omitempty"`
	Since time.Time `json:"since"`
	// Ready is how many replicas were ready. The turn lasts until as many are again.
	Ready int `json:"ready,omitempty"`
	// Broken is how many had a node and were not ready.
	Broken int `json:"broken,omitempty"`
	// Generation is the owner's, where that does not tell its size.
	Generation int64 `json:"generation,omitempty"`
	// Spread means that the workload had ready replicas on several nodes. It outlasts the turn, as drains may bring them together.
	Spread bool `json:"spread,omitempty"`
}

// BudgetState is what a pod's PodDisruptionBudget says.
type BudgetState int

// The states of a PDB.
const (
	NoBudget BudgetState = iota
	BudgetOpen
	BudgetClosed
)

// Group is all that the eviction of a workload's replica depends on.
type Group struct {
	// Pods are the workload's pods on all nodes, those that are pending or shutting down too.
	Pods []*corev1.Pod
	// Wanted is the number of replicas, or -1 where the owner does not tell. Generation is set then, if it can be read.
	Wanted     int
	Generation int64
	Budget     BudgetState
	Turn       Turn
	// Pinned means that no other node can ever take the pod.
	Pinned bool
	// Tied means that the replicas share a volume that only one node can have, so none starts elsewhere before all have left.
	Tied bool
	// Ordered means that the owner creates a replica only once those before it are ready.
	Ordered bool
	// MinReady is the owner's minReadySeconds, and Settle is as in Options.
	MinReady, Settle time.Duration
	// Patience is how long a replacement that has no room holds up the next replica on the same node.
	Patience time.Duration
}

// Wait says why a ready replica must not be evicted yet, or returns "". It reads no client and no clock.
func (g Group) Wait(pod *corev1.Pod, now time.Time) string {
	if g.Wanted == 0 {
		return ""
	}
	others := slices.DeleteFunc(g.available(now), func(p *corev1.Pod) bool { return p.UID == pod.UID })
	last, own := len(others) == 0, g.Turn.Node == pod.Spec.NodeName
	if g.Turn.UID == pod.UID {
		g.Turn.UID = "" // Its eviction was refused or cut off.
	}
	switch {
	case g.over(now):
		return g.unsettled(pod, last, now)
	// A PDB sets the pace, though not down to none. One that is closed by another drain holds all of this one.
	case g.Budget == BudgetOpen && !last, g.Budget == BudgetClosed && own:
		return ""
	// The replica that has left cannot come back while this node is cordoned, and the node stays so until this one has left too.
	case own && g.stranded(now) && (!last || !g.Turn.Spread):
		return ""
	case last:
		return "it is the last ready replica, and " + g.absence(now)
	}
	return g.absence(now)
}

// Take returns what must be stored before a replica is evicted.
func (g Group) Take(pod *corev1.Pod, now time.Time) Turn {
	if g.Turn.UID == pod.UID {
		g.Turn.UID = ""
	}
	standing := g.standing(now)
	t := Turn{
		Node: pod.Spec.NodeName, Pod: pod.Name, UID: pod.UID, Since: now, Generation: g.Generation,
		Ready: len(standing), Broken: g.broken(now), Spread: g.Turn.Spread || len(nodesOf(standing)) > 1,
	}
	if !g.over(now) {
		t.Ready = g.Turn.Ready
	}
	return t
}

// standing returns the replicas that can be counted on.
func (g Group) standing(now time.Time) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(g.Pods), func(p *corev1.Pod) bool {
		return !steady(p, now) || p.UID == g.Turn.UID && now.Sub(g.Turn.Since) < turnLag
	})
}

// available returns those of them for which another may leave.
func (g Group) available(now time.Time) []*corev1.Pod {
	return slices.DeleteFunc(g.standing(now), func(p *corev1.Pod) bool { return !proven(p, g.MinReady, g.Settle, now) })
}

func (g Group) broken(now time.Time) int {
	return count(g.Pods, func(p *corev1.Pod) bool {
		return p.DeletionTimestamp == nil && p.Spec.NodeName != "" && !steady(p, now)
	})
}

func (g Group) over(now time.Time) bool {
	// Only a replacement has to prove itself. One that was flapping before would hold the turn for ever.
	standing := count(g.standing(now), func(p *corev1.Pod) bool {
		return p.CreationTimestamp.Time.Before(g.Turn.Since.Truncate(time.Second)) || proven(p, g.MinReady, g.Settle, now)
	})
	if g.Wanted >= 0 {
		return standing >= min(g.Turn.Ready, g.Wanted)
	}
	// An owner that was edited, and has created no pod since, wants fewer.
	shrunk := g.Generation != 0 && g.Turn.Generation != 0 && g.Generation != g.Turn.Generation && now.Sub(g.Turn.Since) >= ownerLag && !g.lingers() && len(g.Pods) <= standing+g.Turn.Broken
	return standing >= g.Turn.Ready || shrunk
}

// lingers is true while the evicted replica is still there.
func (g Group) lingers() bool {
	return slices.ContainsFunc(g.Pods, func(p *corev1.Pod) bool { return p.UID == g.Turn.UID })
}

// stranded is true where the replacement has no node, and none is to be expected.
func (g Group) stranded(now time.Time) bool {
	if lingers := g.lingers(); lingers || g.Tied || g.broken(now) > g.Turn.Broken {
		return g.Tied && !lingers
	}
	// Those that follow the second do not each wait anew.
	waited := now.Sub(g.Turn.Since) >= g.Patience || g.Turn.Ready-len(g.standing(now)) > 1
	return g.Pinned || waited && slices.ContainsFunc(g.Pods, unschedulable)
}

// unsettled makes short waits where the replicas are changing for causes of their own.
func (g Group) unsettled(pod *corev1.Pod, last bool, now time.Time) string {
	if len(g.Pods) > 1 && !steady(pod, now) {
		return "it has only just restarted"
	}
	if i := slices.IndexFunc(g.Pods, func(p *corev1.Pod) bool { return g.Ordered && !podutils.IsPodReady(p) && comesBefore(p.Name, pod.Name) }); i >= 0 {
		return fmt.Sprintf("it would not be created again while %s %s", g.Pods[i].Name, holdUp(g.Pods[i]))
	}
	i := slices.IndexFunc(g.Pods, func(p *corev1.Pod) bool {
		return p.UID != pod.UID && !failing(p, now) && !unschedulable(p) && now.Sub(readyChanged(p)) < transit
	})
	if !last || i < 0 || g.Wanted == 1 {
		return ""
	}
	return fmt.Sprintf("it is the last ready replica, and %s %s", g.Pods[i].Name, holdUp(g.Pods[i]))
}

// absence names the replica that is out, and what keeps it.
func (g Group) absence(now time.Time) string {
	text := fmt.Sprintf("%s from node %s is not back", g.Turn.Pod, g.Turn.Node)
	var newest *corev1.Pod
	for _, p := range g.Pods {
		if !proven(p, g.MinReady, g.Settle, now) && (newest == nil || newest.CreationTimestamp.Before(&p.CreationTimestamp)) {
			newest = p
		}
	}
	if newest == nil {
		return text
	}
	return fmt.Sprintf("%s: %s %s", text, newest.Name, holdUp(newest))
}

// comesBefore compares the ordinals of two pods of a StatefulSet.
func comesBefore(a, b string) bool { return len(a) < len(b) || len(a) == len(b) && a < b }

func nodesOf(pods []*corev1.Pod) map[string]bool {
	nodes := map[string]bool{}
	for _, pod := range pods {
		nodes[pod.Spec.NodeName] = true
	}
	return nodes
}
