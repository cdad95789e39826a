package drain

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// cluster is a real API server with no kubelet, so an evicted pod stays until the test removes it.
type cluster struct {
	api client.Client
	Drainer
}

func TestDrainer(t *testing.T) {
	t.Parallel()
	server := sandbox.StartAPIServer(t)
	api, err := client.New(server.Config, client.Options{})
	ok(t, err)
	ok(t, api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
	c := cluster{api, New(server.Client, api)}
	for _, name := range []string{"a", "b", "c", "e"} {
		ok(t, api.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	t.Run("a pod gets its own grace period", c.testGracePeriod)
	t.Run("or the one that is set", c.testSetGracePeriod)
	t.Run("a budget holds and is named", c.testBudget)
	t.Run("a pod without a controller stops all evictions", c.testUnmanaged)
	t.Run("a pod that is back under its name is spared", c.testNamesake)
	t.Run("a shutdown does not cut an eviction off", c.testShutdown)
	t.Run("only our own cordon is undone", c.testCordon)
	t.Run("a cached node that is out of date decides nothing", c.testStaleNode)
	ok(t, api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	for _, name := range slices.Sorted(maps.Keys(scenes)) {
		t.Run(name, c.scene(scenes[name]))
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run starts a Ready pod, as the eviction API lets any other pass a PDB.
func (c cluster) run(t *testing.T, node, name string, owners []metav1.OwnerReference) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": name}, OwnerReferences: owners},
		Spec: corev1.PodSpec{
			NodeName: node, TerminationGracePeriodSeconds: new(int64(600)),
			Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}},
		},
	}
	ok(t, c.api.Create(t.Context(), pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	ok(t, c.api.Status().Update(t.Context(), pod))
	return pod
}

func (c cluster) remove(t *testing.T, pod *corev1.Pod) {
	ok(t, c.api.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
}

func (c cluster) evicted(t *testing.T, pod *corev1.Pod) bool {
	ok(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
	return pod.DeletionTimestamp != nil
}

// wantPass takes the start of each blocker's name and cause.
func (c cluster) wantPass(t *testing.T, node string, want ...string) {
	t.Helper()
	result, err := c.Pass(t.Context(), Job{Node: node, Started: time.Now(), Now: time.Now()})
	blockers := result.Blockers
	if err != nil || len(blockers) != len(want) {
		t.Fatalf("Pass() = %v, %v; want %q", blockers, err, want)
	}
	for i, b := range blockers {
		if got := b.Name + " " + b.Cause; !strings.HasPrefix(got, want[i]) {
			t.Errorf("blocker %d is %q, want %q", i, got, want[i])
		}
	}
}

func (c cluster) testGracePeriod(t *testing.T) {
	slow := c.run(t, "a", "slow", controlledBy("ReplicaSet"))
	agent, elsewhere := c.run(t, "a", "agent", controlledBy("DaemonSet")), c.run(t, "other", "elsewhere", controlledBy("ReplicaSet"))
	c.wantPass(t, "a", "slow is shutting down")
	c.wantPass(t, "a", "slow is shutting down")
	if !c.evicted(t, slow) || *slow.DeletionGracePeriodSeconds != 600 {
		t.Errorf("the pod is to end at %v, want it to get 600 seconds", slow.DeletionTimestamp)
	}
	if c.evicted(t, agent) || c.evicted(t, elsewhere) {
		t.Error("a DaemonSet's pod, or one on another node, was evicted")
	}
	c.remove(t, slow)
	c.wantPass(t, "a")
}

func (c cluster) testSetGracePeriod(t *testing.T) {
	pod := c.run(t, "e", "hurried", controlledBy("ReplicaSet"))
	_, err := c.Pass(t.Context(), Job{Node: "e", Started: time.Now(), Now: time.Now(), Options: Options{GracePeriod: time.Minute}})
	if ok(t, err); !c.evicted(t, pod) || *pod.DeletionGracePeriodSeconds != 60 {
		t.Errorf("the pod is to end at %v, want it to get 60 seconds", pod.DeletionTimestamp)
	}
}

func (c cluster) testBudget(t *testing.T) {
	c.run(t, "b", "free", controlledBy("ReplicaSet"))
	guarded := c.run(t, "b", "guarded", controlledBy("ReplicaSet"))
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "keep-one"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: guarded.Labels}},
	}
	ok(t, c.api.Create(t.Context(), budget))
	// A PDB without a status is answered with Retry-After, which a pass must not sit out.
	for healthy := range int32(2) {
		c.wantPass(t, "b", "guarded cannot be evicted: The disruption budget keep-one", "free is shutting down")
		if c.evicted(t, guarded) {
			t.Fatal("the budget was broken")
		}
		budget.Status = policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: budget.Generation, DesiredHealthy: 1, CurrentHealthy: healthy + 1, ExpectedPods: healthy + 1, DisruptionsAllowed: healthy,
		}
		ok(t, c.api.Status().Update(t.Context(), budget))
	}
	c.wantPass(t, "b", "free is shutting down", "guarded is shutting down")
}

func (c cluster) testUnmanaged(t *testing.T) {
	bare, managed := c.run(t, "c", "bare", nil), c.run(t, "c", "managed", controlledBy("ReplicaSet"))
	c.wantPass(t, "c", "bare has no controller", "managed waits until")
	if c.evicted(t, bare) || c.evicted(t, managed) {
		t.Error("a pod was evicted although the drain cannot finish")
	}
	ok(t, c.api.Delete(t.Context(), bare))
	c.wantPass(t, "c", "bare is shutting down", "managed is shutting down")
}

func (c cluster) testNamesake(t *testing.T) {
	listed := c.run(t, "d", "db-0", controlledBy("StatefulSet"))
	c.remove(t, listed.DeepCopy())
	successor := c.run(t, "other", "db-0", controlledBy("StatefulSet"))
	if cause := c.askEviction(t.Context(), listed, 0, false).refusal; cause != "" || c.evicted(t, successor) {
		t.Errorf("evict() = %q, and the successor is to end at %v", cause, successor.DeletionTimestamp)
	}
}

func (c cluster) testShutdown(t *testing.T) {
	pod := c.run(t, "f", "last", controlledBy("ReplicaSet"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if answer := c.askEviction(ended, pod, 0, false); answer.refusal != "" || !c.evicted(t, pod) {
		t.Errorf("the answer is %+v", answer)
	}
}

func (c cluster) testCordon(t *testing.T) {
	for name, byAdministrator := range map[string]bool{"open": false, "closed": true} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: byAdministrator}}
		ok(t, c.api.Create(t.Context(), node))
		read := func() *corev1.Node {
			node, err := c.client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
			ok(t, err)
			return node
		}
		for _, want := range []Cordoned{Now, Earlier} { // as after a restart
			if byAdministrator {
				want = ByAdministrator
			}
			if got, err := c.Cordon(t.Context(), name); err != nil || got != want || !read().Spec.Unschedulable {
				t.Errorf("%s: Cordon() = %d, %v, and unschedulable is %t", name, got, err, read().Spec.Unschedulable)
			}
		}
		ok(t, c.Uncordon(t.Context(), name))
		if after := read(); after.Spec.Unschedulable != byAdministrator || len(after.Annotations) > 0 || hasTaint(after.Spec.Taints, drainingTaint) {
			t.Errorf("%s: left with unschedulable %t and the annotations %v", name, after.Spec.Unschedulable, after.Annotations)
		}
	}
	ok(t, c.Uncordon(t.Context(), "gone"))
}

// frozen is a cache that has stopped at one state of a node.
type frozen struct {
	client.Reader
	node *corev1.Node
}

func (f frozen) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	f.node.DeepCopyInto(into.(*corev1.Node))
	return nil
}

func (c cluster) testStaleNode(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "stale"}}
	ok(t, c.api.Create(t.Context(), node))
	cordon := func(d Drainer, want Cordoned) {
		t.Helper()
		got, err := d.Cordon(t.Context(), node.Name)
		ok(t, err)
		ok(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(node), node))
		if got != want || !node.Spec.Unschedulable {
			t.Fatalf("Cordon() = %d, want %d, and unschedulable is %t", got, want, node.Spec.Unschedulable)
		}
	}
	seesOpen := New(c.client, frozen{node: node.DeepCopy()})
	cordon(seesOpen, Now)
	seesOurs := New(c.client, frozen{node: node.DeepCopy()})
	ok(t, seesOpen.Uncordon(t.Context(), node.Name))
	cordon(seesOurs, Now)
	ok(t, seesOurs.Uncordon(t.Context(), node.Name))

	ok(t, c.api.Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`))))
	cordon(seesOpen, ByAdministrator)
	ok(t, seesOurs.Uncordon(t.Context(), node.Name))
	cordon(seesOurs, ByAdministrator)
}
