package readiness

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// maxPods bounds what a Baseline keeps of each workload.
const maxPods = 10

// Baseline is what was broken before an upgrade. It is stored, and may grow only by optional fields.
type Baseline struct {
	// Down names the nodes that were not Ready. One that fails later may be the upgrade's doing.
	Down []string `json:"down,omitempty"`
	// Broken is by the object, as in "DaemonSet calico-system/calico-node".
	Broken map[string]Defects `json:"broken,omitempty"`
	// Counts tells later of an operand that has vanished.
	Counts Counts `json:"census,omitempty"`
	// Operands is true if the release had any.
	Operands bool `json:"operands,omitempty"`
	// Roster holds the cluster's other workloads. Partial is true if there were too many.
	Roster  Roster `json:"roster,omitempty"`
	Partial bool   `json:"partial,omitempty"`

	// own holds what the release answers for, from Observe to AddBystanders.
	own sets.Set[operands.Ref]
}

// Defects are those of one object.
type Defects struct {
	// Spec is the object's UID and generation.
	Spec string `json:"spec,omitempty"`
	// Ready counts its pods that had no fault.
	Ready int `json:"ready,omitempty"`
	// Faults counts its pods by the reason of their Fault, and Pods holds the first of them.
	Faults map[string]int `json:"faults,omitempty"`
	Pods   []types.UID    `json:"pods,omitempty"`
	// Nodes holds those of all these pods, if it is a DaemonSet that was not Out. Its pods on other nodes have no excuse.
	Nodes []string `json:"nodes,omitempty"`
	// Out is true if all of its pods had a fault.
	Out bool `json:"out,omitempty"`
	// Unfinished is true if it lacked something else, such as the end of a roll.
	Unfinished bool `json:"unfinished,omitempty"`
}

func defectsOf(s subject) Defects {
	d := Defects{Spec: s.spec, Ready: s.ready, Faults: map[string]int{}, Out: s.ready == 0 && len(s.faulty) > 0, Unfinished: s.lacks.Message != "" || s.unseen}
	for i, p := range s.faulty {
		if d.Faults[p.Reason]++; i < maxPods {
			d.Pods = append(d.Pods, p.uid)
		}
		if s.GroupKind == operands.DaemonSet && !d.Out {
			d.Nodes = append(d.Nodes, p.node)
		}
	}
	return d
}

// fresh returns the faulty pods that these defects do not account for, worst first. A new pod that is
// only not Ready may yet fail in a new way, so it is accounted for only once it is overdue.
func (d Defects) fresh(faulty []pod, overdue bool) (fresh []pod) {
	room, total := maps.Clone(d.Faults), 0
	for _, n := range room {
		total += n
	}
	// Pods that were only starting, as after a drain, excuse no failure.
	wasFailing := d.Out && total > room[notReady]
	// A pod that is as it was leaves no room for another.
	others := slices.DeleteFunc(slices.Clone(faulty), func(p pod) bool { return p.Reason == notReady && slices.Contains(d.Pods, p.uid) })
	total -= len(faulty) - len(others)
	for _, p := range worstFirst(others) {
		switch {
		case len(d.Nodes) > 0 && !slices.Contains(d.Nodes, p.node):
			fresh = append(fresh, p)
			continue
		case p.Reason == notReady && overdue && (d.Out || total > 0):
		case p.Reason != notReady && (wasFailing || room[p.Reason] > 0):
		default:
			fresh = append(fresh, p)
			continue
		}
		if total--; room[p.Reason] > 0 {
			room[p.Reason]--
		}
	}
	return fresh
}
