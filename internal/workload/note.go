package workload

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// The bounds in the CRD.
const (
	maxWorkloads = 512
	maxPods      = 32
	maxBroken    = 8
)

// Note says how the workloads stand that have a Ready pod on the node. The others have nothing to lose there.
func Note(l Look) *v1.WorkloadNote {
	note := &v1.WorkloadNote{Time: metav1.NewTime(l.Now)}
	for _, ref := range slices.SortedFunc(maps.Keys(l.States), compare) {
		if s := l.States[ref]; !s.Gone && !s.OptedOut && len(note.Items) < maxWorkloads {
			if w := l.note(ref, s); len(w.Pods) > 0 {
				note.Items = append(note.Items, w)
			}
		}
	}
	return note
}

// compare puts the DaemonSets first, as other pods often fail for their sake.
func compare(a, b Ref) int {
	if PerNode(a) && !PerNode(b) {
		return -1
	} else if PerNode(b) && !PerNode(a) {
		return 1
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
}

func (l Look) note(ref Ref, s State) v1.NotedWorkload {
	w := v1.NotedWorkload{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Generation: s.Generation}
	// An isolated pod would count twice, with its replacement.
	members := slices.DeleteFunc(s.staying(), func(m Member) bool { return m.Isolated })
	for _, m := range members {
		if m.Ready {
			w.Ready++
		} else if len(w.Broken) < maxBroken && !PerNode(ref) {
			w.Broken = append(w.Broken, m.Name)
		}
		if m.Ready && m.Node == l.Node && len(w.Pods) < maxPods {
			w.Pods, w.Unproven = append(w.Pods, m.Name), PerNode(ref) && !m.readyFor(l.Soak, l.Now)
		}
	}
	if !PerNode(ref) {
		w.Ready += l.lent(ref, s, members)
	}
	return w
}

// lent counts the members that other nodes have taken, and that have no successor yet. They are part of how the workload should stand.
func (l Look) lent(ref Ref, s State, members []Member) int {
	taken, size := 0, 0
	for _, peer := range l.Peers {
		theirs, _ := peer.entry(ref)
		size = max(size, theirs.Ready+len(theirs.Broken))
		for _, name := range theirs.Pods {
			if _, there := named(members, name); !there {
				taken++
			}
		}
	}
	if s.Replicas != nil {
		size = *s.Replicas
	}
	return max(0, min(taken, size-len(members)))
}
