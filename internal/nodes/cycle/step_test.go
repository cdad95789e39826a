package cycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

const allWrites = 1000

// trial is a world with the limits that must hold in it.
type trial struct {
	*world
	t                        *rapid.T
	size, surge, unavailable int
}

func drawTrial(t *rapid.T) trial {
	size := rapid.IntRange(1, 7).Draw(t, "size")
	surge := rapid.IntRange(0, size).Draw(t, "surge")
	w := newWorld(size)
	w.noting = rapid.Bool().Draw(t, "workloads")
	return trial{w, t, size, surge, rapid.IntRange(max(0, 1-surge), size).Draw(t, "unavailable")}
}

func (r trial) check() {
	serving := count(r.inventory().Machines, func(m *clusterapi.Machine) bool {
		op := r.Operation(m.Name)
		return m.Node != nil && !m.Deleting() && (op == nil || op.Status.Step == "")
	})
	if len(r.Machines) > r.size+r.surge || serving < r.size-r.unavailable || len(r.chosen) > 0 {
		r.t.Fatalf("there are %d machines, %d serve, and Cluster API has deleted %v without a drain", len(r.Machines), serving, r.chosen)
	}
}

// jumble has the controllers move in any order, with crashes and pauses.
func (r trial) jumble() {
	for range rapid.IntRange(0, 300).Draw(r.t, "steps") {
		switch rapid.SampledFrom([]string{"cycle", "cycle", "cycle", "crash", "deployment", "deployment", "sets", "sets", "machine", "machine", "machine", "operations", "operations", "hold"}).Draw(r.t, "event") {
		case "cycle":
			r.reconcileCycle(allWrites)
		case "crash":
			r.reconcileCycle(rapid.IntRange(0, 3).Draw(r.t, "writes"))
		case "deployment":
			r.reconcileDeployment()
		case "sets":
			r.reconcileSets()
		case "machine":
			if len(r.Machines) > 0 {
				r.reconcileMachine(rapid.IntRange(0, len(r.Machines)-1).Draw(r.t, "machine"))
			}
		case "operations":
			r.reconcileOperations()
		case "hold":
			r.hold = rapid.IntRange(0, 3).Draw(r.t, "hold") == 0
		}
		r.check()
	}
}

func (r trial) finish(want v1.CycleState) {
	r.hold = false
	for round := 0; r.status().Active(); round++ {
		if round > 200 {
			r.t.Fatalf("the cycle does not end: %+v, with %s", r.status(), r.state())
		}
		r.now = r.now.Add(2 * time.Minute)
		for _, move := range []func(){func() { r.reconcileCycle(allWrites) }, r.reconcileOperations, r.settle} {
			move()
			r.check()
		}
	}
	r.reconcileOperations()
	if r.settle(); r.status().State != want {
		r.t.Fatalf("the cycle ends as %+v, want %s", r.status(), want)
	}
}

func (r trial) wantState(template, strategy string) {
	if want := fmt.Sprintf("%d replicas, %[1]d nodes, 0 operations, %s, %s, autoscaler 20, paused false", r.size, template, strategy); r.state() != want {
		r.t.Fatalf("after %+v\n got: %s\nwant: %s", r.status(), r.state(), want)
	}
}

// oldNodes counts those that the pool began with.
func (r trial) oldNodes() int {
	return len(slices.DeleteFunc(slices.Clone(r.Nodes), func(n kubeadm.Node) bool { return n.Name > fmt.Sprintf("m%03d", r.size) }))
}

func TestACycleKeepsToItsLimitsAndReplacesEveryNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, template := drawTrial(t), rapid.SampledFrom([]string{"old", "new"}).Draw(t, "template")
		r.ask(template, r.surge, r.unavailable)
		r.jumble()
		r.finish(v1.CycleCompleted)
		if r.wantState(template, "RollingUpdate"); r.oldNodes() > 0 || r.made != 2*r.size {
			t.Fatalf("%d old nodes are left, and %d machines were made", r.oldNodes(), r.made)
		}
	})
}

func TestACycleThatIsCalledOffGivesThePoolBackAndCanBeResumed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, template := drawTrial(t), rapid.SampledFrom([]string{"old", "new"}).Draw(t, "template")
		r.ask(template, r.surge, r.unavailable)
		if r.jumble(); !r.status().Active() {
			return
		}
		Stop(r.status(), v1.ReasonCancelled, "the test says so")
		r.jumble()
		r.finish(v1.CycleCancelled)
		now := r.inventory().Owners[0].Blueprint().Template
		if r.wantState(now, string(r.md().Spec.Rollout.Strategy.Type)); strings.Contains(r.state(), "RollingUpdate") {
			for _, m := range r.inventory().Machines {
				if m.Set != r.currentSet().Name {
					t.Fatalf("the owner's strategy is back, and would replace %s past our drain", m.Name)
				}
			}
		}
		r.ask(template, r.surge, r.unavailable)
		r.finish(v1.CycleCompleted)
		if r.wantState(template, "RollingUpdate"); r.oldNodes() > 0 {
			t.Fatalf("%d old nodes are left", r.oldNodes())
		}
	})
}

func TestABadTemplateCostsAtMostOneNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawTrial(t)
		r.ask(badTemplate, r.surge, r.unavailable)
		r.jumble()
		r.finish(v1.CycleFailed)
		if r.wantState("old", "RollingUpdate"); r.status().Reason != v1.ReasonMachinesNotComing || r.oldNodes() != r.size-max(0, 1-r.surge) {
			t.Fatalf("%d old nodes are left after %+v", r.oldNodes(), r.status())
		}
	})
}

func TestACycleFailsAfterThirtyDays(t *testing.T) {
	w := newWorld(2)
	w.ask("new", 1, 0)
	w.hold, w.now = true, w.now.Add(30*24*time.Hour-time.Second)
	if w.reconcileCycle(allWrites); w.status().State != v1.CyclePaused {
		t.Fatalf("a second before, the cycle is %+v", w.status())
	}
	w.now = w.now.Add(time.Second)
	w.reconcileCycle(allWrites)
	if w.reconcileCycle(allWrites); w.status().State != v1.CycleFailed || w.status().Reason != v1.ReasonCycleTimedOut || !strings.Contains(w.status().Message, "the update to go on") {
		t.Errorf("the cycle is %+v", w.status())
	}
}

func TestNothingIsDeletedWhileNoMachineCanBeCreated(t *testing.T) {
	w := newWorld(2)
	w.ask("new", 0, 2)
	w.reconcileCycle(allWrites)
	w.settle()
	step := Next(Snapshot{Now: w.now, Timeout: time.Hour, Pool: w.pool(), Owner: w.inventory().Owners[0], Blocker: "the control plane is being upgraded"})
	if len(step.Drain)+len(step.Remove) > 0 || !strings.Contains(step.Status.WaitingFor, "being upgraded") {
		t.Errorf("the step is %+v", step)
	}
}

func TestACycleCanBeGivenAnotherTemplateAtAnyPoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawTrial(t)
		r.ask(rapid.SampledFrom([]string{"old", "first", badTemplate}).Draw(t, "template"), r.surge, r.unavailable)
		r.jumble()
		r.ask("second", r.surge, r.unavailable)
		r.jumble()
		r.finish(v1.CycleCompleted)
		r.wantState("second", "RollingUpdate")
	})
}

// endGame runs a cycle of two machines until a condition holds.
func endGame(t *testing.T, until func(*world) bool) *world {
	w := newWorld(2)
	w.ask("new", 1, 0)
	run(t, w, until)
	return w
}

func run(t *testing.T, w *world, until func(*world) bool) {
	t.Helper()
	for round := 0; ; round++ {
		if w.reconcileCycle(allWrites); until(w) {
			return
		} else if round > 100 {
			t.Fatalf("the cycle is stuck: %+v, with %s", w.status(), w.state())
		}
		w.reconcileOperations()
		w.settle()
	}
}

func ended(w *world) bool { return !w.status().Active() }

func TestAnEditDuringOurPauseDoesNotKeepIt(t *testing.T) {
	w := endGame(t, func(w *world) bool { return strings.HasSuffix(w.state(), "paused true") })
	w.md().Generation++
	if run(t, w, ended); w.state() != "2 replicas, 2 nodes, 0 operations, new, RollingUpdate, autoscaler 20, paused false" {
		t.Errorf("the end is %s", w.state())
	}
}

func TestACycleStopsEvenIfItsSurgeCannotBeDrained(t *testing.T) {
	w := endGame(t, func(w *world) bool { return len(w.Nodes) == 3 })
	Stop(w.status(), v1.ReasonDrainBlocked, "a budget")
	run(t, w, func(w *world) bool { return w.Operation("m003") != nil })
	report.Stalled(v1.ReasonDrainBlocked, "the same budget").Set(&w.Operation("m003").Status.Conditions, 0, metav1.NewTime(w.now))
	if run(t, w, ended); w.state() != "3 replicas, 3 nodes, 0 operations, new, OnDelete, autoscaler 20, paused false" || !strings.Contains(w.status().Message, "keeps 3 replicas") {
		t.Fatalf("the end is %s, after %+v", w.state(), w.status())
	}
	w.ask("new", 1, 0)
	if run(t, w, ended); w.state() != "2 replicas, 2 nodes, 0 operations, new, RollingUpdate, autoscaler 20, paused false" {
		t.Errorf("the next cycle ends with %s", w.state())
	}
}
