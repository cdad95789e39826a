package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	// MaxSettle is how long a pod that has returned must stay Ready, unless the soak is shorter. One without a probe is Ready until it crashes.
	MaxSettle = 10 * time.Second
	// maxPatience is how long it takes to believe that a pod flaps, or that an operator wants fewer.
	maxPatience = 2 * time.Minute
	// maxExplained keeps a note small, however much is amiss.
	maxExplained = 20
)

// Settle is how long a pod that has returned must stay Ready under a soak.
func Settle(soak time.Duration) time.Duration { return min(soak, MaxSettle) }

// Left returns what remains of a note: the workloads that are not back, the first of them with the cause.
// One that the snapshot lacks stays as it is.
func Left(note *v1.WorkloadNote, l Snapshot) *v1.WorkloadNote {
	if note == nil {
		return nil
	}
	left := &v1.WorkloadNote{Time: note.Time}
	for _, w := range note.Items {
		s, seen := l.States[RefOf(w)]
		switch {
		case !seen:
		case s.Gone, s.OptedOut:
			continue
		case PerNode(RefOf(w)):
			w.WaitingFor = l.agentLacks(&w, s)
		default:
			w.WaitingFor = comparison{Snapshot: l, before: w, noted: note.Time.Time, State: s, pods: s.staying()}.lacks()
		}
		if seen && w.WaitingFor == "" {
			continue
		}
		if w.WaitingFor = report.Brief(w.WaitingFor); len(left.Items) >= maxExplained {
			w.WaitingFor = ""
		}
		left.Items = append(left.Items, w)
	}
	return left
}

// Explain words the first workload of what is left.
func Explain(left *v1.WorkloadNote) string {
	if left.Empty() {
		return ""
	}
	text := strings.TrimSuffix(RefOf(left.Items[0]).String()+": "+left.Items[0].WaitingFor, ": ")
	var others []string
	for _, w := range left.Items[1:] {
		others = append(others, RefOf(w).String())
	}
	if len(others) > 0 {
		text += " (and " + report.Names(others) + ")"
	}
	return text
}

// KeepsCordon is true while a DaemonSet is not back, as pods that come to the node may need it.
// But a pod without a node may have no other place, and the DaemonSet may need that very pod.
func KeepsCordon(left *v1.WorkloadNote, l Snapshot) bool {
	keeps := false
	for _, w := range left.List() {
		if ref := RefOf(w); PerNode(ref) {
			keeps = true
		} else if pods := l.States[ref].staying(); len(pods) < w.Ready || slices.ContainsFunc(pods, func(m Pod) bool { return m.Node == "" }) {
			return false
		}
	}
	return keeps
}

func (l Snapshot) outOfPatience() bool { return l.Waited >= min(maxPatience, l.Timeout/2) }

// agentLacks says why a DaemonSet is not back on the node, or returns "". A pod that had
// not stayed Ready for the soak before may be one that flaps, so its soak does not start again.
func (l Snapshot) agentLacks(w *v1.NotedWorkload, s State) string {
	// Only of Kubernetes' own kind do we know which nodes it selects.
	if len(s.Pods) == 0 && RefOf(*w).GroupKind != operands.DaemonSet && l.outOfPatience() {
		return ""
	}
	lack := "it has no pod on node " + l.Node
	for _, m := range s.staying() {
		if !m.Ready {
			lack = m.String() + ": " + m.Cause
			continue
		}
		if w.Unproven {
			w.FirstReady = cmp.Or(w.FirstReady, new(metav1.NewTime(m.ReadySince)))
			m.ReadySince = w.FirstReady.Time
		}
		if m.readyFor(l.Soak, l.Now) {
			return ""
		}
		lack = fmt.Sprintf("%s must stay Ready for %s", m, l.Soak)
	}
	return lack
}

// comparison holds a workload whose pods move against its entry in a note.
type comparison struct {
	Snapshot
	State
	before v1.NotedWorkload
	noted  time.Time
	pods   []Pod
}

func (c comparison) settle() time.Duration { return Settle(c.Soak) }

func (c comparison) counts(m Pod) bool {
	switch {
	case !m.Ready:
		return m.Flapping && c.outOfPatience()
	case m.ReadySince.Before(c.noted):
		return true
	case c.outOfPatience():
		return m.readyFor(c.MinReady, c.Now)
	}
	return m.readyFor(max(c.MinReady, c.settle()), c.Now)
}

// lacks says why the workload is not back, or returns "". A pod that has kept
// its name must be back itself, whatever else has become Ready meanwhile.
func (c comparison) lacks() string {
	c.before = c.afterSwaps()
	var amiss []Pod
	for _, m := range c.pods {
		if !c.counts(m) {
			amiss = append(amiss, m)
		}
	}
	have, want := len(c.pods)-len(amiss), c.wanted(amiss)
	amiss = slices.DeleteFunc(amiss, func(m Pod) bool { return slices.Contains(c.before.Broken, m.Name) })
	for _, name := range c.before.Pods {
		m, there := named(c.pods, name)
		switch stateful := RefOf(c.before).GroupKind == operands.StatefulSet; {
		case stateful && !c.wantsOrdinal(name):
		case there && !c.counts(m):
			return c.blame(m)
		case stateful && !there:
			return fmt.Sprintf("pod %s has not been created again; %s", name, c.describe())
		}
	}
	amiss, excused := c.excuse(amiss, want-have-len(amiss))
	if have+excused >= want {
		return ""
	}
	count := fmt.Sprintf("%d of %d pods are back; ", have, want)
	if len(amiss) == 0 {
		return count + "no other has been created; " + c.describe()
	}
	return count + c.blame(amiss[max(0, slices.IndexFunc(amiss, func(m Pod) bool { return m.Failing }))])
}

// afterSwaps is for a workload that was short of room. A pod that had none may have taken the place
// of one that we evicted, which is then the one that goes without.
func (c comparison) afterSwaps() v1.NotedWorkload {
	w := *c.before.DeepCopy()
	for i, name := range w.Broken {
		healed, _ := named(c.pods, name)
		j := slices.IndexFunc(c.pods, func(m Pod) bool { return m.Node == "" && !slices.Contains(w.Broken, m.Name) })
		if j >= 0 && healed.Node == c.Node && c.counts(healed) && c.Waited >= c.settle() {
			w.Broken[i] = c.pods[j].Name
			w.Pods = slices.DeleteFunc(w.Pods, func(pod string) bool { return pod == w.Broken[i] })
		}
	}
	return w
}

// wanted is how many were Ready, as far as that many are still asked for. A pod that was broken neither helps nor hinders.
func (c comparison) wanted(amiss []Pod) int {
	want, broken := c.before.Ready, 0
	for _, name := range c.before.Broken {
		if _, still := named(amiss, name); still {
			broken++
		} else if _, healed := named(c.pods, name); healed {
			want++
		}
	}
	switch mayBeScaled := c.Generation == 0 || c.Generation != c.before.Generation; {
	case c.Replicas != nil:
		return min(want, *c.Replicas, max(*c.Replicas, len(c.pods))-broken)
	case mayBeScaled && c.outOfPatience():
		return min(want, len(c.pods)-broken)
	}
	return want
}

func (c comparison) wantsOrdinal(pod string) bool {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod, c.before.Name+"-"))
	return err == nil && c.Replicas != nil && ordinal >= c.FirstOrdinal && ordinal < c.FirstOrdinal+*c.Replicas
}

// excuse leaves to other nodes as many of the pods that are amiss or missing as they have taken. Each waits for those itself.
// Otherwise a node would wait for one that is out for days, and in a large cluster for one after another.
func (c comparison) excuse(amiss []Pod, missing int) (ours []Pod, excused int) {
	for _, peer := range c.Peers {
		theirs := peer.entry(RefOf(c.before))
		for _, name := range theirs.Pods {
			m, there := named(c.pods, name)
			i := slices.IndexFunc(amiss, func(other Pod) bool { return other.Name == name || !there && peer.Out && c.mayBeTheirs(other) })
			switch {
			case there && c.counts(m):
			case i >= 0:
				amiss, excused = slices.Delete(amiss, i, i+1), excused+1
			case !there && peer.Out && missing > 0 && c.Waited >= c.settle():
				missing, excused = missing-1, excused+1
			}
		}
	}
	return amiss, excused
}

// mayBeTheirs is true for a pod that has come after our work, or that our node's return has given no place.
func (c comparison) mayBeTheirs(m Pod) bool {
	return !m.Failing && (m.Created.After(c.Now.Add(-c.Waited)) || m.Node == "" && c.Waited >= c.settle())
}

func (c comparison) blame(m Pod) string {
	if m.Ready {
		return fmt.Sprintf("%s must stay Ready for %s", m, max(c.MinReady, c.settle()))
	}
	return m.String() + ": " + m.Cause
}

func (c comparison) describe() string {
	return fmt.Sprintf("see: kubectl -n %s describe %s %s", c.before.Namespace, Resource(RefOf(c.before)), c.before.Name)
}

// Resource is a workload's kind as kubectl takes it.
func Resource(ref operands.Ref) string {
	if operands.Custom(ref.GroupKind) {
		return strings.ToLower(ref.GroupKind.String())
	}
	return strings.ToLower(ref.Kind)
}
