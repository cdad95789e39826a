package update

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

var oldKubernetes, newKubernetes = version.MustParseSemantic("1.33.4"), version.MustParseSemantic("1.34.3")

// world is a cluster in a rollout of kubelets. Its API server is only an optimistic lock on the ledger.
type world struct {
	budget.View
	// limits holds each pool's limit, worked out apart from the package budget.
	limits        map[string]int
	ledgerVersion int
	uids          int
	// claims are admissions that were decided, by this leader or an earlier one, and not yet written.
	claims []claim
}

type claim struct {
	node          string
	ledger        *corev1.ConfigMap
	ledgerVersion int
	// down names the nodes that were down when it was decided. One that fails later is nobody's doing.
	down map[string]bool
}

func drawWorld(t *rapid.T) *world {
	w := &world{limits: map[string]int{"": 1, "control planes": 1}}
	pod := kubeadm.StaticPod{Version: newKubernetes, Ready: true}
	controlPlanes := rapid.SampledFrom([]int{1, 3}).Draw(t, "control planes")
	for i := range controlPlanes + rapid.IntRange(0, 9).Draw(t, "workers") {
		n := kubeadm.Node{Name: fmt.Sprintf("n%02d", i), Ready: true, Kubelet: oldKubernetes, ControlPlane: i < controlPlanes, Labels: map[string]string{}}
		n.Pods = map[string]kubeadm.StaticPod{"kube-apiserver": pod, "kube-controller-manager": pod, "kube-scheduler": pod}
		for _, pool := range rapid.SampledFrom([][]string{{"a"}, {"a"}, {"b"}, {"a", "b"}, nil}).Draw(t, "pools") {
			n.Labels[pool] = "in"
		}
		w.Nodes = append(w.Nodes, n)
	}
	for _, name := range []string{"a", "b"} {
		w.limits[name] = rapid.IntRange(1, 3).Draw(t, "limit")
		limit := intstr.FromInt(w.limits[name])
		if percent := rapid.SampledFrom([]int{0, 1, 34, 50, 100}).Draw(t, "percent"); percent > 0 {
			limit, w.limits[name] = intstr.FromString(fmt.Sprint(percent, "%")), (len(w.members(name))*percent+99)/100
		}
		w.Pools = append(w.Pools, v1.ShturvalNodePool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.ShturvalNodePoolSpec{
			NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{name: "in"}}, MaxUnavailable: &limit,
		}})
	}
	return w
}

func (w *world) members(pool string) (names []string) {
	for _, n := range w.Nodes {
		if n.Labels[pool] != "" || pool == "" && len(n.Labels) == 0 || pool == "control planes" && n.ControlPlane {
			names = append(names, n.Name)
		}
	}
	return names
}

func (w *world) node(name string) *kubeadm.Node {
	return &w.Nodes[slices.IndexFunc(w.Nodes, func(n kubeadm.Node) bool { return n.Name == name })]
}

func (w *world) operation(node string) *v1.ShturvalNodeOperation {
	if i := slices.IndexFunc(w.Operations, func(op v1.ShturvalNodeOperation) bool { return op.Name == node }); i >= 0 {
		return &w.Operations[i]
	}
	return nil
}

func (w *world) ask(node string, reason v1.OperationReason) {
	if w.uids++; w.operation(node) == nil {
		w.Operations = append(w.Operations, v1.ShturvalNodeOperation{
			ObjectMeta: metav1.ObjectMeta{Name: node, UID: types.UID(fmt.Sprint(w.uids))}, Spec: v1.ShturvalNodeOperationSpec{Reason: reason},
		})
	}
}

func (w *world) remove(node string) {
	w.Operations = slices.DeleteFunc(w.Operations, func(op v1.ShturvalNodeOperation) bool { return op.Name == node })
}

func (w *world) rollOut() v1.StageState {
	rollout := kubeadm.Rollout{Cluster: &kubeadm.Cluster{Config: kubeadm.Config{KubernetesVersion: "v1.34.3"}, Nodes: w.Nodes}, Target: newKubernetes}
	step := nextNodeStep(rollout, slices.Clone(w.Operations), w.Budget(nil), false)
	for _, op := range step.remove {
		w.remove(op.Name)
	}
	for _, n := range step.start {
		w.ask(n.Name, v1.OperationUpdate)
	}
	return step.state
}

func (w *world) holds(node string) bool {
	op := w.operation(node)
	return op != nil && op.Status.Step != v1.StepCompleted && w.Ledger.Data[node] == string(op.UID)
}

func (w *world) decide(node string) {
	if op := w.operation(node); op != nil && op.Status.Step == "" && !w.holds(node) && w.Wait(op, nil).Why == "" {
		c := claim{node: node, ledger: w.Enter(op), ledgerVersion: w.ledgerVersion, down: map[string]bool{}}
		for _, n := range w.Nodes {
			c.down[n.Name] = !n.Ready
		}
		w.claims = append(w.claims, c)
	}
}

// write lands a claim, however old, and checks the rules against what has been admitted by now.
func (w *world) write(t *rapid.T, i int) {
	c := w.claims[i]
	if w.claims = slices.Delete(w.claims, i, i+1); c.ledgerVersion != w.ledgerVersion {
		return
	}
	w.Ledger, w.ledgerVersion = *c.ledger, w.ledgerVersion+1
	for _, pool := range slices.Sorted(maps.Keys(w.limits)) {
		members := w.members(pool)
		out := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return !w.holds(name) && !c.down[name] })
		if free := c.down[c.node] && pool != "control planes"; w.holds(c.node) && !free && slices.Contains(members, c.node) && len(out) > w.limits[pool] {
			t.Fatalf("with %s, pool %q has %v out, and allows %d", c.node, pool, out, w.limits[pool])
		}
	}
}

// work moves a node's operation one step on. Only one that the ledger holds may touch its node.
func (w *world) work(t *rapid.T, node string) {
	switch op, n := w.operation(node), w.node(node); {
	case op == nil || op.Status.Step == v1.StepCompleted:
	case !w.holds(node) && op.Status.Step != "":
		t.Fatalf("the ledger has lost %s, which is %s", node, op.Status.Step)
	case !w.holds(node):
	case op.Status.Step == "":
		op.Status.Step = v1.StepDraining
	case op.Status.Step == v1.StepDraining && op.Spec.Reason == v1.OperationUpdate:
		op.Status.Step, n.Ready, n.Kubelet = v1.StepVerifyingKubelet, false, newKubernetes
	case op.Spec.Reason == v1.OperationUpdate:
		op.Status.Step, n.Ready = v1.StepCompleted, true
	default:
		n.Ready = true
		w.remove(node)
	}
}

func TestAnyMixStaysWithinTheBudgetAndFinishes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for range rapid.IntRange(0, 300).Draw(t, "steps") {
			node := w.Nodes[rapid.IntRange(0, len(w.Nodes)-1).Draw(t, "node")].Name
			switch rapid.SampledFrom([]string{"decide", "decide", "write", "write", "work", "work", "update", "maintain", "repair", "fail", "recover", "call off", "restart"}).Draw(t, "event") {
			case "decide":
				w.decide(node)
			case "write":
				if len(w.claims) > 0 {
					w.write(t, rapid.IntRange(0, len(w.claims)-1).Draw(t, "claim"))
				}
			case "work":
				w.work(t, node)
			case "update":
				w.rollOut()
			case "maintain":
				w.ask(node, v1.OperationMaintenance)
			case "repair":
				w.ask(node, rapid.SampledFrom([]v1.OperationReason{v1.OperationRepair, v1.OperationReplace}).Draw(t, "reason"))
			case "fail":
				w.node(node).Ready = false
			case "recover":
				w.node(node).Ready = true
			case "call off":
				if op := w.operation(node); op != nil && !op.Status.Step.ChangesHost() {
					w.remove(node)
				}
			case "restart":
				w.claims = nil
			}
		}
		w.finish(t)
	})
}

func (w *world) finish(t *rapid.T) {
	for i := range w.Nodes {
		w.Nodes[i].Ready = true
	}
	for round := 0; w.rollOut() != v1.StageCompleted || len(w.Operations) > 0; round++ {
		if round > 10*len(w.Nodes) {
			t.Fatalf("the work does not end: %+v", w.Operations)
		}
		for _, n := range w.Nodes {
			for w.decide(n.Name); len(w.claims) > 0; {
				w.write(t, 0)
			}
			w.work(t, n.Name)
		}
	}
	if slices.ContainsFunc(w.Nodes, func(n kubeadm.Node) bool { return n.Kubelet != newKubernetes }) {
		t.Fatalf("a node is left behind: %+v", w.Nodes)
	}
}
