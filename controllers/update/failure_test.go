package update

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func namesOf(nodes []kubeadm.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

func TestNoNodeGoesBesideAnUnfinishedOne(t *testing.T) {
	nodes := []kubeadm.Node{
		{Name: "a", Ready: true, Kubelet: oldKubernetes},
		{Name: "b", Ready: true, Kubelet: newKubernetes, Unfinished: v1.UnfinishedKubelet},
	}
	roomy := []v1.ShturvalNodePool{{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1.ShturvalNodePoolSpec{MaxUnavailable: new(intstr.FromInt(2))}}}
	retrying := operation.New(nodes[1], v1.OperationUpdate)
	retrying.Status.Step = v1.StepUpdatingKubelet
	for want, operations := range map[string][]v1.ShturvalNodeOperation{"[b]": nil, "[]": {*retrying}} {
		view := &budget.View{Nodes: nodes, Pools: roomy, Operations: operations}
		rollout := kubeadm.Rollout{Cluster: &kubeadm.Cluster{Nodes: nodes}, Target: newKubernetes}
		if got := fmt.Sprint(namesOf(nextNodeStep(rollout, operations, view.Budget(nil), false).start)); got != want {
			t.Errorf("with %d operations, the rollout begins %s, want %s", len(operations), got, want)
		}
		n := newNight()
		n.schedules = schedule.Read(n.objects)
		if got := fmt.Sprint(namesOf(n.nextOutdatedStep(nodes, operations, view.Budget(nil), true, nil).start)); got != want {
			t.Errorf("with %d operations, a window begins %s, want %s", len(operations), got, want)
		}
	}
}

func TestAHopTakesOverFromAFailedOutdatedNode(t *testing.T) {
	nodes := []kubeadm.Node{{Name: "a", Ready: true, Kubelet: oldKubernetes, Unfinished: v1.UnfinishedKubelet}}
	rollout := kubeadm.Rollout{Cluster: &kubeadm.Cluster{Nodes: nodes}, Target: newKubernetes}
	for step, removed := range map[v1.Step]int{v1.StepUpdatingKubelet: 1, v1.StepAwaitingWorkloads: 0} {
		op := operation.New(nodes[0], v1.OperationUpdate)
		op.Status.Step, op.Status.Late = step, true
		report.Stalled(v1.ReasonHostTaskFailed, "").Set(&op.Status.Conditions, 1, metav1.Now())
		view := &budget.View{Nodes: nodes, Operations: []v1.ShturvalNodeOperation{*op}}
		if got := nextNodeStep(rollout, view.Operations, view.Budget(nil), false); len(got.remove) != removed {
			t.Errorf("in step %s, %d operations are removed, want %d", step, len(got.remove), removed)
		}
	}
}

func TestALaterReleaseTakesOverAStalledWait(t *testing.T) {
	controlPlane := func(name string, on *version.Version) kubeadm.Node {
		return kubeadm.Node{Name: name, Ready: true, ControlPlane: true, Kubelet: oldKubernetes, Pods: map[string]kubeadm.StaticPod{"kube-apiserver": {Version: on, Ready: true}}}
	}
	behind, done := kubeadm.Node{Name: "a", Kubelet: oldKubernetes}, kubeadm.Node{Name: "a", Kubelet: newKubernetes}
	for name, tt := range map[string]struct {
		nodes []kubeadm.Node
		age   time.Duration
		want  int
	}{
		"on a node that it changes":      {[]kubeadm.Node{behind}, time.Hour, 1},
		"not on another":                 {[]kubeadm.Node{done}, time.Hour, 0},
		"nor a wait of its own":          {[]kubeadm.Node{behind}, -time.Hour, 0},
		"nor before the next API server": {[]kubeadm.Node{controlPlane("a", newKubernetes), controlPlane("b", oldKubernetes)}, time.Hour, 0},
	} {
		op := operation.New(tt.nodes[0], v1.OperationUpdate)
		op.CreationTimestamp, op.Status.Step = metav1.NewTime(noon.Add(-tt.age)), v1.StepAwaitingWorkloads
		report.Stalled(v1.ReasonWorkloadsNotBack, "").Set(&op.Status.Conditions, 1, metav1.Now())
		rollout := kubeadm.Rollout{Cluster: &kubeadm.Cluster{Nodes: tt.nodes}, Target: newKubernetes}
		if got := overtaken(rollout, []v1.ShturvalNodeOperation{*op}, new(metav1.NewTime(noon))); len(got) != tt.want {
			t.Errorf("%s: %d waits are taken over", name, len(got))
		}
	}
}

func TestAnOutdatedNodeThatFailsItsChecksHoldsNoOther(t *testing.T) {
	nodes, n := []kubeadm.Node{{Name: "a", Ready: true}, {Name: "b", Ready: true}}, newNight()
	n.schedules = schedule.Read(n.objects)
	asked := func(verdict string) []v1.ShturvalNodeOperation {
		op := operation.New(nodes[0], v1.OperationUpdate)
		op.Annotations, op.Status.Step = map[string]string{v1.ChecksAnnotation: verdict}, v1.StepPending
		operation.Checks(op).Set(&op.Status.Conditions, 1, metav1.Now())
		return []v1.ShturvalNodeOperation{*op}
	}
	full := operation.Verdict(&report.Problem{Reason: v1.ReasonDiskSpaceLow, Message: "it is full"})
	ago := func(d time.Duration) refusal { return refusal{"it is full", n.now.Add(-d)} }
	for name, tt := range map[string]struct {
		operations []v1.ShturvalNodeOperation
		refused    refusals
		want       string
	}{
		"in a window":              {nil, refusals{"a": ago(time.Second)}, "start [b], check 0"},
		"the unchecked go first":   {nil, refusals{"a": ago(time.Hour)}, "start [b], check 0"},
		"then the longest refused": {nil, refusals{"a": ago(time.Minute), "b": ago(time.Hour)}, "start [b], check 0"},
		"all were just refused":    {nil, refusals{"a": ago(0), "b": ago(0)}, "start [], check 0"},
		"asked for by hand":        {asked(""), nil, "start [], check 1"},
		"and refused":              {asked(full), refusals{"a": ago(time.Second)}, "start [b], check 0"},
		"a while ago":              {asked(full), refusals{"a": ago(time.Minute)}, "start [b], check 1"},
		"or passed":                {asked(operation.Verdict(nil)), nil, "start [], check 0"},
	} {
		step := n.nextOutdatedStep(nodes, tt.operations, (&budget.View{Nodes: nodes, Operations: tt.operations}).Budget(nil), true, tt.refused)
		if got := fmt.Sprintf("start %v, check %d", namesOf(step.start), len(step.check)); got != tt.want || step.status.Failed {
			t.Errorf("%s: %s with the status %+v, want %s", name, got, step.status, tt.want)
		}
	}
}

func TestAWithdrawalStopsTheRunningHop(t *testing.T) {
	for name, tt := range map[string]struct {
		withdrawn string
		change    func(*night)
		want      string
	}{
		"its own release":       {"2.14.2", func(*night) {}, "loses data"},
		"a later one":           {"2.15.0", func(*night) {}, ""},
		"a map that is not new": {"2.14.2", func(n *night) { n.record.MapRevision = 8 }, ""},
		"with a waiver":         {"2.14.2", func(n *night) { n.update.Spec.Waive = []v1.Waiver{{Check: v1.CheckWithdrawal, Version: "2.15.0"}} }, ""},
		"with all stages done":  {"2.14.2", func(n *night) { n.record.Stages = nil }, ""},
	} {
		n := newNight()
		n.reconcile()
		tt.change(n)
		versions := &versionmap.Map{Revision: 7, Releases: []versionmap.Release{{Version: tt.withdrawn, Withdrawn: "loses data"}}}
		if got := n.withdrawnSinceChecked(versions); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestAScheduledUpdateOutlastsARequestThatIsTakenBack(t *testing.T) {
	for want, end := range map[string]func(*v1.ShturvalUpdateSpec){
		"UpdatePaused WindowClosed": func(spec *v1.ShturvalUpdateSpec) { spec.Version = "" },
		"Cancelled Cancelled":       func(spec *v1.ShturvalUpdateSpec) { spec.CancelVersion = spec.Version },
	} {
		n := newNight()
		n.reconcile()
		after(5 * time.Hour)(n)
		n.reconcile()
		n.update.Spec.Version = "2.15.1"
		n.note() // The checks block it.
		if end(&n.update.Spec); n.reconcile() != want {
			t.Errorf("got %q, want %q", n.reconcile(), want)
		}
	}
}
