package workload

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// The bounds in the CRD.
const (
	maxWorkloads = 512
	maxPods      = 32
	maxBroken    = 8
)

// Note says how the workloads stand that have a Ready pod on the node. The others have nothing to lose there.
func Note(l Snapshot) *v1.WorkloadNote {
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

// Inherit puts into a note the workloads that earlier work on the node has not brought back. They would pass for broken before.
func Inherit(note *v1.WorkloadNote, owed []v1.NotedWorkload) *v1.WorkloadNote {
	others := slices.DeleteFunc(slices.Clone(note.Items), func(w v1.NotedWorkload) bool {
		return slices.ContainsFunc(owed, func(o v1.NotedWorkload) bool { return RefOf(o) == RefOf(w) })
	})
	items := slices.Concat(owed, others)
	return &v1.WorkloadNote{Time: note.Time, Items: items[:min(len(items), maxWorkloads)]}
}

// Eviction is that of a Ready pod.
type Eviction struct {
	operands.Ref
	Pod string
	// Ready is how many the workload had with it.
	Ready      int
	Generation int64
}

// Amend adds the pods that have become Ready only after the note was taken, and that the drain has evicted since.
func Amend(note *v1.WorkloadNote, evicted []Eviction) *v1.WorkloadNote {
	if note == nil || len(evicted) == 0 {
		return note
	}
	note = note.DeepCopy()
	for _, e := range evicted {
		i := slices.IndexFunc(note.Items, func(w v1.NotedWorkload) bool { return RefOf(w) == e.Ref })
		if i < 0 && len(note.Items) < maxWorkloads {
			i = len(note.Items)
			note.Items = append(note.Items, v1.NotedWorkload{Group: e.Group, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Generation: e.Generation})
		}
		if i < 0 || slices.Contains(note.Items[i].Pods, e.Pod) || len(note.Items[i].Pods) >= maxPods {
			continue
		}
		w := &note.Items[i]
		w.Pods, w.Ready = append(w.Pods, e.Pod), max(w.Ready, e.Ready)
		w.Broken = slices.DeleteFunc(w.Broken, func(name string) bool { return name == e.Pod })
	}
	return note
}

// compare puts the DaemonSets first, as other pods often fail for their sake.
func compare(a, b operands.Ref) int {
	if PerNode(a) && !PerNode(b) {
		return -1
	} else if PerNode(b) && !PerNode(a) {
		return 1
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
}

func (l Snapshot) note(ref operands.Ref, s State) v1.NotedWorkload {
	w := v1.NotedWorkload{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Generation: s.Generation}
	// An isolated pod would count twice, with its replacement.
	pods := slices.DeleteFunc(s.staying(), func(m Pod) bool { return m.Isolated })
	for _, m := range pods {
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
		w.Ready += l.lent(ref, s, pods)
	}
	return w
}

// lent counts the pods that other nodes have taken, and that have no successor yet. They are part of how the workload should stand.
func (l Snapshot) lent(ref operands.Ref, s State, pods []Pod) int {
	taken, size := 0, 0
	for _, peer := range l.Peers {
		theirs := peer.entry(ref)
		size = max(size, theirs.Ready+len(theirs.Broken))
		for _, name := range theirs.Pods {
			if _, there := named(pods, name); !there {
				taken++
			}
		}
	}
	if s.Replicas != nil {
		size = *s.Replicas
	}
	return max(0, min(taken, size-len(pods)))
}
