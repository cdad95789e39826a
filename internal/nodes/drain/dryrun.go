package drain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// DryRun finds what would block the drains of some nodes, each with its options, and changes nothing.
// Its notes name the PDBs that block nothing, the workloads that go down, what is waited for, and the data that is lost.
func (d Drainer) DryRun(ctx context.Context, nodes map[string]Options) report.Findings {
	f := &forecast{reader: d.newReader(ctx), drained: nodes, seen: map[remark]bool{}, cordoned: map[string]bool{}}
	// If they cannot be read, each pod's prospect says so.
	all, _ := f.nodes()
	for _, node := range all {
		f.cordoned[node.Name] = node.Spec.Unschedulable && !CordonedByUs(node)
	}
	err := d.eachPod(ctx, metav1.NamespaceAll, metav1.ListOptions{}, func(pod *corev1.Pod) {
		// Pods are listed by namespace.
		if pod.Namespace != f.namespace {
			f.endNamespace(ctx)
			f.namespace = pod.Namespace
		}
		f.add(ctx, pod)
	})
	if err != nil {
		f.found.Unread("Pods", err, v1.CheckDrains)
	} else {
		f.endNamespace(ctx)
	}
	return f.found
}

// forecast holds what it has read of one namespace only.
type forecast struct {
	*reader
	drained map[string]Options
	found   report.Findings
	seen    map[remark]bool
	// cordoned has the nodes that an administrator has cordoned.
	cordoned map[string]bool

	namespace string
	readyPods *readyPods
	// gaps has, for each controller, a pod of the node that takes most of its replicas away. By their own UIDs,
	// it has each pod of a StatefulSet, and each on a cordoned node.
	gaps map[types.UID]gap
}

type gap struct {
	pod      *corev1.Pod
	prospect Prospect
	together int
}

func (f *forecast) first(object, reason string) bool {
	key := remark{reason: reason, object: object}
	defer func() { f.seen[key] = true }()
	return !f.seen[key]
}

func (f *forecast) add(ctx context.Context, pod *corev1.Pod) {
	f.readyPods.add(pod)
	if o, drained := f.drained[pod.Spec.NodeName]; drained {
		p, err := f.dryRunPod(ctx, pod, o)
		f.report(p, o, err)
		uid := controllerUID(pod)
		together := f.readyPods.ready[uid][pod.Spec.NodeName]
		if of, _ := p.verdict.owner(pod); of.Kind == "StatefulSet" || f.cordoned[pod.Spec.NodeName] {
			uid = pod.UID
		}
		if err == nil && p.leavesGap(pod) && together > f.gaps[uid].together {
			f.gaps[uid] = gap{pod.DeepCopy(), p, together}
		}
	}
}

func (f *forecast) endNamespace(ctx context.Context) {
	for _, g := range slices.SortedFunc(maps.Values(f.gaps), func(a, b gap) int { return cmp.Compare(a.pod.Name, b.pod.Name) }) {
		err := f.dryRunGap(ctx, g.pod, &g.prospect, f.readyPods)
		if err == nil && f.cordoned[g.pod.Spec.NodeName] {
			err = f.dryRunCordon(ctx, g.pod, &g.prospect)
		}
		f.report(g.prospect, f.drained[g.pod.Spec.NodeName], err)
	}
	f.readyPods, f.gaps = newReadyPods(), map[types.UID]gap{}
	clear(f.namespaces)
}

func (f *forecast) report(p Prospect, o Options, err error) {
	if err == nil {
		p.report(&f.found, o, f.first)
	} else if f.first(f.namespace, "") {
		f.found.Unread("Namespace "+f.namespace, err, v1.CheckDrains)
	}
}

func (p Prospect) report(found *report.Findings, o Options, first func(object, reason string) bool) {
	switch {
	case p.Action == Block && o.Force && first(p.object, v1.ReasonForced):
		found.Note(v1.CheckDrains, v1.ReasonForced, p.object, fmt.Sprintf("%s; after %s the drain deletes its pods", p.Why, o.Timeout))
	case p.Action == Block && !o.Force && first(p.object, p.reason):
		found.Add(v1.CheckDrains, p.reason, p.object, p.Why, p.Remedy)
	case p.Action == Isolate && p.object != "" && first(p.object, v1.ReasonSolvedByIsolation):
		found.Note(v1.CheckDrains, v1.ReasonSolvedByIsolation, p.object, "it allows no disruption; isolation solves that, as each replacement starts first")
	}
	for _, r := range p.remarks {
		if first(r.object, r.reason) {
			found.Note(v1.CheckDrains, r.reason, r.object, r.message)
		}
	}
	if p.Action != Block && len(p.LocalData) > 0 && first(p.Workload, v1.ReasonLocalData) {
		found.Note(v1.CheckDrains, v1.ReasonLocalData, p.Workload, "its pods lose the emptyDir "+strings.Join(p.LocalData, ", "))
	}
}
